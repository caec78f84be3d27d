// Adapts hyparquet for `traceloupe.browser.parquet`. Its top-level API is asynchronous and the trace reader is not,
// so this calls the synchronous modules beneath it.

import { assembleColumn } from "hyparquet/src/assemble.js";
import { readColumn } from "hyparquet/src/column.js";
import { DEFAULT_PARSERS } from "hyparquet/src/convert.js";
import { parquetMetadata, parquetSchema } from "hyparquet/src/metadata.js";
import { getSchemaPath, isFlatColumn } from "hyparquet/src/schema.js";
import { snappyUncompress } from "hyparquet/src/snappy.js";
import { flatten } from "hyparquet/src/utils.js";

// A value that JSON cannot hold is written as {"\0": [type, value]}.
const tagValue = (type, value) => ({ "\0": [type, value] });

const parsers = {
  ...DEFAULT_PARSERS,
  timestampFromMilliseconds: (count) => tagValue("microseconds", count * 1000n),
  timestampFromMicroseconds: (count) => tagValue("microseconds", count),
  timestampFromNanoseconds: (count) => tagValue("microseconds", count / 1000n),
  dateFromDays: (count) => tagValue("days", count),
  jsonFromBytes: DEFAULT_PARSERS.stringFromBytes,
};

function replaceValue(_, value) {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : tagValue("int", `${value}`);
  if (value instanceof Uint8Array) return tagValue("bytes", new TextDecoder().decode(encodeHex(value)));
  return ArrayBuffer.isView(value) ? Array.from(value) : (value ?? null);
}

function encodeHex(bytes) {
  const digits = new Uint8Array(bytes.length * 2);
  return digits.map((_, index) => "0123456789abcdef".charCodeAt((bytes[index >> 1] >> (index & 1 ? 0 : 4)) & 15));
}

// `readBytes(offset, size)` and `decompress(codec, bytes, size)` return a Uint8Array. `checkPageSize(size)` may throw.
export function openFile(footer, readBytes, decompress, checkPageSize) {
  const metadata = parquetMetadata(footer.buffer, { geoparquet: false });

  function decompressPage(codec, bytes, size) {
    checkPageSize(size);
    if (codec !== "SNAPPY") return decompress(codec, bytes, size);
    const page = new Uint8Array(size);
    snappyUncompress(bytes, page);
    return page;
  }

  function readLeafColumn(column, rowCount) {
    const offset = Math.min(Number(column.dictionary_page_offset || Infinity), Number(column.data_page_offset));
    const view = new DataView(readBytes(offset, Number(column.total_compressed_size)).buffer);
    const schemaPath = getSchemaPath(metadata.schema, column.path_in_schema);
    const compressors = { [column.codec]: (bytes, size) => decompressPage(column.codec, bytes, size) };
    const { element } = schemaPath.at(-1);
    const decoder = { ...column, pathInSchema: column.path_in_schema, element, schemaPath, parsers, compressors };
    return readColumn({ view, offset: 0 }, { groupStart: 0, selectStart: 0, selectEnd: rowCount }, { ...decoder, utf8: false });
  }

  function* readRows(index) {
    const group = metadata.row_groups[index];
    const rowCount = Number(group.num_rows);
    const schema = parquetSchema(metadata);
    const columns = schema.children.map((field) => {
      const leaves = group.columns
        .filter(({ meta_data }) => meta_data.path_in_schema[0] === field.element.name)
        .map(({ meta_data }) => [meta_data.path_in_schema.join("."), readLeafColumn(meta_data, rowCount)]);
      const values = isFlatColumn([schema, field])
        ? flatten(leaves[0][1].data)
        : assembleColumn(field, new Map(leaves), parsers, 0, rowCount);
      if (values.length !== rowCount) throw new Error(`column ${field.element.name} is incomplete`);
      return [field.element.name, values];
    });
    for (let row = 0; row < rowCount; row++) {
      yield JSON.stringify(columns.map(([name, values]) => [name, values[row]]), replaceValue);
    }
  }

  const rowGroups = metadata.row_groups.map(({ num_rows, columns }) => [
    Number(num_rows),
    columns.map(({ meta_data }) => [meta_data.codec, Number(meta_data.total_uncompressed_size), Number(meta_data.num_values)]),
  ]);
  return { rowGroups: JSON.stringify(rowGroups), readRows };
}
