"""Compiles WGSL with NVRTC, and reads what the assembler and the disassembler say of it."""

import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import files
from pathlib import Path

from webtensor.backends.cuda.nvrtc import compile_cubin
from webtensor.translator import translate

_INSTRUCTION = re.compile(r"\*/\s+(?:@!?U?P\w )?([A-Z][\w.]*)")


@dataclass
class MachineCode:
    cubin: bytes
    log: str

    def figure(self, name):
        """One of ptxas's, such as "registers" or "bytes spill stores"."""
        return int(re.search(rf"(\d+) {name}", self.log)[1])

    @cached_property
    def listing(self):
        (program,) = (each for each in files("nvidia-cuda-nvdisasm") if each.stem == "nvdisasm")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernel.cubin").write_bytes(self.cubin)
            command = [program.locate(), "--print-code", "kernel.cubin"]
            return subprocess.check_output(command, cwd=folder, text=True)

    @cached_property
    def instructions(self):
        return Counter(_INSTRUCTION.findall(self.listing))

    def loops_with(self, pattern):
        """The instructions of each loop that has this one, from the shortest loop up."""
        text, loops = self.listing, []
        for branch in re.finditer(r"BRA.*`\((\.L\w+)\)", text):
            body = Counter(_INSTRUCTION.findall(text, text.index(f"{branch[1]}:"), branch.end()))
            if count(body, pattern):
                loops.append(body)
        return sorted(loops, key=Counter.total)


def count(instructions, pattern):
    return sum(times for name, times in instructions.items() if re.match(pattern, name))


@cache
def compiled(wgsl, architecture, guarded=False):
    source = _translated(wgsl, guarded)
    return MachineCode(*compile_cubin(source, architecture, ["--ptxas-options=-v", "--no-cache"]))


@cache
def _translated(wgsl, guarded):
    return translate(wgsl, "cuda", guarded).source
