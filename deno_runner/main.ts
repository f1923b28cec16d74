// Runs a Python script or module in Pyodide, with Deno's WebGPU.
// `webtensor deno` starts this file, with a Job as its argument and the permissions that it needs.

import { pathToFileURL } from "node:url";
import type * as Pyodide from "pyodide";

interface Job {
  /** The folder of Pyodide's npm package. */
  pyodide: string;
  /** A zip of Python's standard library. */
  stdlib: string;
  /** The host's folder for each mount point. */
  mounts: Record<string, string>;
  /** Wheels on the host, to unpack into site-packages. */
  wheels: string[];
  /** The environment variables to pass on. Their values stay off the command line. */
  variables: string[];
  /** The arguments of `launch` in launch.py. */
  launch: Record<string, unknown>;
}

function connectStreams(pyodide: Pyodide.PyodideAPI) {
  const { stdin, stdout, stderr } = Deno;
  pyodide.setStdin({ read: (bytes) => stdin.readSync(bytes) ?? 0, isatty: stdin.isTerminal() });
  pyodide.setStdout({ write: (bytes) => stdout.writeSync(bytes), isatty: stdout.isTerminal() });
  pyodide.setStderr({ write: (bytes) => stderr.writeSync(bytes), isatty: stderr.isTerminal() });
}

/** Makes Deno's refusals raise PermissionError. Emscripten would take them for a crash. */
function reportRefusals(pyodide: Pyodide.PyodideAPI) {
  const { NODEFS } = pyodide.FS.filesystems;
  const attempt = NODEFS.tryFSOperation;
  NODEFS.tryFSOperation = (operation: () => unknown) => {
    try {
      return attempt(operation);
    } catch (error) {
      const refused = error instanceof Deno.errors.NotCapable;
      throw refused ? new pyodide.FS.ErrnoError(pyodide.ERRNO_CODES.EACCES) : error;
    }
  };
}

const job: Job = JSON.parse(Deno.args[0]);
const { loadPyodide }: typeof Pyodide = await import(
  pathToFileURL(`${job.pyodide}/pyodide.mjs`).href
);
const env = Object.fromEntries(job.variables.map((name) => [name, Deno.env.get(name)!]));
const pyodide = await loadPyodide({ env, stdLibURL: job.stdlib });

connectStreams(pyodide);
reportRefusals(pyodide);
for (const [point, folder] of Object.entries(job.mounts)) {
  pyodide.FS.mkdirTree(point);
  pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root: folder }, point);
}
const extractDir = pyodide.runPython("import site; site.getsitepackages()[0]");
for (const wheel of job.wheels) {
  pyodide.unpackArchive(await Deno.readFile(wheel), "wheel", { extractDir });
}

// Only code that starts from runPythonAsync may block on the GPU with run_sync.
const globals = pyodide.toPy({ job: job.launch });
const launcher = await Deno.readTextFile(new URL("launch.py", import.meta.url));
pyodide.runPython(launcher, { globals, filename: "<launch>" });
Deno.exit(await pyodide.runPythonAsync("launch(**job)", { globals }));
