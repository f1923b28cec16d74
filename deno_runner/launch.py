"""Does inside Pyodide what the `python` command does around a script or a module."""

import atexit
import os
import runpy
import site
import sys
import traceback


def launch(argv: list[str], cwd: str, script: str | None, packages: str) -> int:
    """Runs the file `script`, or else the module `argv[0]`, and returns its exit status."""
    os.chdir(cwd)
    site.addsitedir(packages)
    sys.argv = argv
    # Pyodide puts the current folder on the path, which CPython does only for a module.
    sys.path = [os.path.dirname(script) if script else cwd, *filter(None, sys.path)]
    status = _run(script)
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


def _run(script: str | None) -> int:
    try:
        if script:
            runpy.run_path(script, run_name="__main__")
        else:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return int(stop.code or 0) % 256
        print(stop.code, file=sys.stderr)
        return 1
    except BaseException as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename in ("<launch>", "<frozen runpy>"):
            frames = frames.tb_next
        traceback.print_exception(error.with_traceback(frames))
        return 1
    return 0
