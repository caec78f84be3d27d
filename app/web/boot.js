// Starts the app in the page. `traceloupe.browser.packages` and `background` reach the assets through `bundle`.

const listAssetElements = () => [...document.querySelectorAll("script[data-asset]")];

function readCompressedAsset(name) {
  const element = listAssetElements().find(({ dataset }) => dataset.asset === name);
  if (!element) throw new Error(`"${name}" is missing from this file`);
  return decodeAscii85(new TextEncoder().encode(element.textContent), Number(element.dataset.size));
}

const bundle = (globalThis.bundle = createBundle(readCompressedAsset));

const BROWSER_REQUIREMENT = "Use a current Chrome, Edge or Firefox, with WebAssembly allowed.";

function showStatus(message) {
  const status = document.getElementById("boot-status");
  status.setAttribute("role", "alert");
  status.textContent = message;
}

function showFailure(message) {
  showStatus(message);
  document.body.dataset.failed = "";
}

bundle.fail = (cause) =>
  showFailure(`Traceloupe could not start (${cause}). Reload the page. If that does not help, download the file again.`);

// Returns the HTML file as it was built, regardless of later changes to the DOM.
bundle.readPageSource = async () => {
  const shell = new TextDecoder().decode(await bundle.read("shell.html"));
  const assets = listAssetElements().map((element) => element.outerHTML);
  return shell.replace(/<![-]- assets -->/, () => assets.join("\n"));
};

let workerResources;

async function prepareWorkers() {
  const code = await (await bundle.gunzip("worker.mjs")).text();
  const assets = listAssetElements().map(({ dataset, textContent }) => [
    dataset.asset,
    { text: new Blob([textContent]), size: Number(dataset.size) },
  ]);
  // From file://, a module worker starts only from a data: URL. Its opaque origin also denies it the page's storage.
  return { url: `data:text/javascript,${encodeURIComponent(code)}`, assets: new Map(assets) };
}

// Starts Python in a worker. `receive` acknowledges each message, which gives the worker backpressure.
function createWorker() {
  let queue;
  const messages = new ReadableStream({ start: (controller) => (queue = controller) }).getReader();
  const started = (workerResources ??= prepareWorkers()).then(({ url, assets }) => {
    const worker = new Worker(url, { type: "module" });
    worker.onmessage = ({ data }) => queue.enqueue(data);
    worker.onerror = (event) => {
      event.preventDefault();
      queue.enqueue({ kind: "internal_error", content: event.message ?? "The worker could not start." });
    };
    worker.postMessage({ kind: "start", content: assets });
    return worker;
  });
  const postToWorker = (kind, content) => started.then((worker) => worker.postMessage({ kind, content }));
  return {
    preload: (module) => postToWorker("preload", module),
    send: (...jobArguments) => postToWorker("runJob", jobArguments),
    async receive() {
      const { value } = await messages.read();
      postToWorker("acknowledge");
      return value;
    },
    stop: () => started.then((worker) => worker.terminate()),
  };
}

const idleWorkers = [];
bundle.startWorker = () => idleWorkers.pop() ?? createWorker();

// On a first visit, and under `traceloupe open`, an import is likely. Its worker starts in parallel with the page's Python.
function isImportLikely() {
  try {
    return location.hash ? location.hash.startsWith("#/open") : !Object.keys(localStorage).some((key) => key.startsWith("traceloupe/"));
  } catch {
    return false;
  }
}

async function boot() {
  // The shell is the last asset.
  if (!document.querySelector('script[data-asset="shell.html"]')) return bundle.fail("this file is incomplete");
  // Where the browser cannot compile Pyodide's WebAssembly, Pyodide hangs without an error.
  const watchdog = setTimeout(() => showStatus(`Still starting. If nothing happens, this browser may be too old. ${BROWSER_REQUIREMENT}`), 20_000);
  try {
    bundle.python = bundle.startPython();
    if (isImportLikely()) idleWorkers.push(createWorker());
    await Promise.all([bundle.python, bundle.importModule("pyscript.mjs")]);
  } catch (error) {
    bundle.fail(error.message);
    throw error;
  } finally {
    clearTimeout(watchdog);
  }
}

if (globalThis.WebAssembly?.Tag && globalThis.DecompressionStream && HTMLScriptElement.supports?.("importmap")) {
  document.addEventListener("DOMContentLoaded", boot);
} else {
  showFailure(`This browser cannot run Traceloupe. ${BROWSER_REQUIREMENT}`);
}
