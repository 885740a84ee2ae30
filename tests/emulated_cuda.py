"""Compiles the CUDA on standard input into the shared library that is named, for tests/mock_cuda.c to run."""

import re
import subprocess
import sys
from pathlib import Path

# What each instruction does to its operands. Estimates are made worse than a division would leave them.
PTX = {
    "": "",
    "prefetch.global.L2": "",
    "bar.sync %0, 64": "emulated::meet({0}, 64)",
    "bar.sync": "emulated::meet({0}, {1})",
    "rcp.approx": "{0} = nextafterf(1 / {0}, 0)",
    "rsqrt.approx": "{0} = nextafterf(1 / sqrtf({0}), 0)",
    "cvt.f32.f16": "{0} = std::bit_cast<_Float16>({1})",
    "cvt.rn.f16.f32": "{0} = std::bit_cast<unsigned short>(_Float16({1}))",
    "min.NaN": "{0} = {0} < {1} || {0} != {0} || ({0} == {1} && std::signbit({0})) ? {0} : {1}",
    "max.NaN": "{0} = {0} > {1} || {0} != {0} || ({0} == {1} && std::signbit({1})) ? {0} : {1}",
}


def as_c(asm):
    instruction = (
        max((start for start in PTX if start and asm[1].startswith(start)), key=len) if asm[1] else ""
    )
    return PTX[instruction].format(*re.findall(r'"[+=]?\w"(\([^()]*\))', asm[2])) + ";"


def main():
    source = re.sub(r'\basm(?: volatile)?\("([^"]*)"([^;]*);', as_c, sys.stdin.read())
    kernels = re.findall(r"(?:__launch_bounds__\(.*\)\n|KERNEL void )(\w+)\(", source)
    source += "".join(f"\nEMULATE({name})" for name in kernels)
    flags = ("-std=c++20", "-w", "-march=native", "-ffp-contract=off", "-shared", "-fPIC")
    header = Path(__file__).with_suffix(".hh")
    command = ["c++", *flags, "-include", header, "-x", "c++", "-", "-o", sys.argv[1]]
    subprocess.run(command, input=source, text=True, check=True)


if __name__ == "__main__":
    main()
