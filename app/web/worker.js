// A worker runs one job of `traceloupe.browser.background` and is then stopped by the page.

const MAX_CHUNKS_IN_FLIGHT = 4;
let inFlightCount = 0;
let resume, python;

async function emit(kind, content) {
  postMessage({ kind, content }, content.buffer ? [content.buffer] : []);
  if (++inFlightCount >= MAX_CHUNKS_IN_FLIGHT) await new Promise((resolve) => (resume = resolve));
}

const handlers = {
  start(assets) {
    globalThis.bundle = createBundle(async (name) => {
      const { text, size } = assets.get(name);
      return decodeAscii85(new Uint8Array(await text.arrayBuffer()), size);
    });
    return (python = bundle.startPython().then((pyodide) => {
      // After a fatal error, such as a stack overflow, the job's promise never settles and the page would wait forever.
      pyodide._api.on_fatal = (error) => emit("internal_error", String(error?.message ?? error));
      pyodide.pyimport("traceloupe.browser.worker");
      return pyodide;
    }));
  },
  async preload(module) {
    (await python).pyimport(module);
  },
  async runJob(jobArguments) {
    await (await python).pyimport("traceloupe.browser.worker").run_job(emit, ...jobArguments);
  },
  acknowledge() {
    inFlightCount--;
    resume?.();
  },
};

onmessage = async ({ data }) => {
  try {
    await handlers[data.kind](data.content);
  } catch (error) {
    emit("internal_error", String(error.message ?? error));
  }
};
