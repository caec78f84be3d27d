// Starts Python from the page's assets. The page (boot.js) and its workers (worker.js) both begin with this file.

// Ascii85, with "~" for "<": see `element` in bundler/assets.py.
function decodeAscii85(text, size) {
  const digits = Uint8Array.from({ length: 127 }, (_, code) => (code === 126 ? 60 : code) - 33);
  const words = new DataView(new ArrayBuffer((text.length / 5) * 4));
  for (let from = 0, to = 0; from < text.length; from += 5, to += 4) {
    const high = ((digits[text[from]] * 85 + digits[text[from + 1]]) * 85 + digits[text[from + 2]]) * 85;
    words.setInt32(to, Math.imul(high + digits[text[from + 3]], 85) + digits[text[from + 4]]);
  }
  return new Uint8Array(words.buffer, 0, size);
}

// Writes out the files of an asset (see `as_tree` in bundler/archives.py) and returns their paths.
function writeTree(FS, directory, tree) {
  let offset = tree.indexOf(10) + 1;
  const parents = new Set();
  return JSON.parse(new TextDecoder().decode(tree.subarray(0, offset))).map(([file, size]) => {
    const path = `${directory}/${file}`;
    const parent = path.slice(0, path.lastIndexOf("/"));
    if (!parents.has(parent)) FS.mkdirTree(parent);
    parents.add(parent);
    FS.writeFile(path, tree.subarray(offset, (offset += size)), { canOwn: true });
    return path;
  });
}

// Pyodide requires a zipped standard library. Ours is in plain files, which import faster.
const EMPTY_ZIP = `data:application/zip,PK%05%06${"%00".repeat(18)}`;
const LIBRARY_DIRECTORY = "/library";

// `readCompressedAsset(name)` returns an asset's compressed bytes, or a promise of them.
function createBundle(readCompressedAsset) {
  async function gunzip(name, type = "") {
    const stream = new Response(await readCompressedAsset(name)).body.pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream, { headers: { "Content-Type": type } });
  }

  const createBlobUrl = async (name, type) => URL.createObjectURL(await (await gunzip(name, type)).blob());
  const importModule = async (name) => import(await createBlobUrl(name, "text/javascript"));

  let pyodide, unzstd;

  async function read(name) {
    const content = unzstd(await readCompressedAsset(name));
    try {
      return content.toJs();
    } finally {
      content.destroy();
    }
  }

  async function unpack(name, directory = LIBRARY_DIRECTORY) {
    const paths = writeTree(pyodide.FS, directory, await read(name));
    pyodide.runPython("__import__('importlib').invalidate_caches()");
    return paths;
  }

  async function startPython() {
    const [wasm, runtime, loader, bootModules, lockFileContents] = await Promise.all([
      createBlobUrl("pyodide.asm.wasm", "application/wasm"),
      importModule("pyodide.asm.mjs"),
      importModule("pyodide.mjs"),
      gunzip("boot-modules").then((response) => response.arrayBuffer()),
      gunzip("pyodide-lock.json").then((response) => response.text()),
    ]);
    pyodide = await loader.loadPyodide({
      // Pyodide appends a file name, which this turns into a fragment.
      indexURL: `${wasm}#/`,
      createPyodideModule: runtime.default,
      stdLibURL: EMPTY_ZIP,
      lockFileContents,
      // Looking for pydantic plug-ins would scan the file system at start-up.
      env: { PYTHONPATH: LIBRARY_DIRECTORY, PYDANTIC_DISABLE_PLUGINS: "__all__", PYTHONDONTWRITEBYTECODE: "1" },
      fsInit: (FS) => writeTree(FS, LIBRARY_DIRECTORY, new Uint8Array(bootModules)),
    });
    URL.revokeObjectURL(wasm);
    // PyScript writes its modules to the working directory as source. Ours are the same, compiled.
    pyodide.runPython("__import__('sys').path.remove('')");
    unzstd = pyodide.runPython("lambda data: __import__('compression.zstd').zstd.decompress(data.to_bytes())");
    await unpack("libraries");
    await unpack("traceloupe");
    return pyodide;
  }

  return { gunzip, importModule, read, unpack, startPython };
}
