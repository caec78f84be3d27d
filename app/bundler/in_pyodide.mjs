// Runs Python in Pyodide under Node: node in_pyodide.mjs PYODIDE_DIRECTORY CODE [MOUNT_POINT DIRECTORY]...
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [home, code, ...mounts] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(join(home, "pyodide.mjs")));
// Without column ranges, which only underline source text that the page does not have, bytecode is much smaller.
const env = { PYTHONHASHSEED: "0", PYTHONDONTWRITEBYTECODE: "1", PYTHONNODEBUGRANGES: "1" };
const pyodide = await loadPyodide({ indexURL: home, env });
for (let i = 0; i < mounts.length; i += 2) pyodide.mountNodeFS(mounts[i], mounts[i + 1]);
try {
  pyodide.runPython(code);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
