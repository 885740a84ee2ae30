"""Shuffles, votes and barriers between rows, which only NVIDIA's GPUs are given, run on an emulator."""

import sys

import pytest
from harness import ROOT, assert_same_bits, execute
from test_partial_sums import OPEN_ENDS, random_flow, tunnel

pytestmark = pytest.mark.unsanitized  # threads are fibres

HEAT = """
    use fd
    precision f32
    grid 150, 21, 9 periodic Y
    field f = random(1)
    boundary f { faces: dirichlet(f, 1) }
    run { repeat 4 { f += laplace(f) / 8 } }
"""
# It is so light that tiles clear of the faces could have versions of their own.
TWO_NUMBERS = """
    const c = [[i % 3 - 1, floor(i / 3) % 3 - 1, floor(i / 9) - 1] for i in range(27)]
    fn spread(m) = [m(0) / 27 + m(1) * k(X) / 18 for k in c]
    fn gathered(v) = [sum(v), dot(v, [k(X) for k in c])]
    grid 70, 44, 12
    field f(27) as {pack: gathered, unpack: spread} = spread(random([1, 2]))
    boundary f { faces: 0 }
    run { repeat 1 { f = spread(gathered([f(i)[c(i)] for i in range(27)]) / 2) } }
"""
CASES = {
    "fused heat": (HEAT, "--fuse", 2),
    "two numbers": (TWO_NUMBERS,),
    "fused sums": (random_flow(2, "67, 11, 5")[0], "--fuse", 2),
    "deferred cells": (tunnel("cumulant", "D3Q19", "67, 17, 5")[0],),
    "a deferred face along x": (OPEN_ENDS,),
    "lone rows in f16": (random_flow(2, "67, 6, 5")[0].replace("= real", "= f16"), "--fuse", 1),
}


@pytest.fixture(scope="module")
def emulator(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emulator")
    command = f'-DEMULATOR="{sys.executable} {ROOT}/tests/emulated_cuda.py"'
    for mock, library in ("mock_cuda.c", "libcuda.so.1"), ("mock_nvrtc.c", "libnvrtc.so.13"):
        execute("cc", "-shared", "-fPIC", "-I", ROOT, command, ROOT / "tests" / mock, "-o", folder / library)
    return {"LD_LIBRARY_PATH": folder}


@pytest.mark.parametrize("case", CASES)
def test_warps_have_the_interpreter_s_bits(box, emulator, case):
    spec, *options = CASES[case]
    (actual,) = box.fields(spec, "f", "--backend", "cuda", *options, env=emulator)
    assert_same_bits(actual, *box.fields(spec, "f", "--backend", "ref"))
