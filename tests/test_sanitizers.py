"""A short pass under AddressSanitizer and UBSan. `make test-sanitized` and `make fuzz` are the long ones."""

import pytest
from fuzzing import fuzz
from harness import INSTRUMENTED, execute, sanitizer_environment
from random_specs.choices import Choices
from random_specs.generate import generate

pytestmark = pytest.mark.unsanitized  # they are already
INPUTS = {"spec": 400, "checkpoint": 500, "stl": 1000, "csv": 5000, "npy": 20000}


@pytest.mark.parametrize("target", INPUTS)
def test_a_seeded_fuzzer_finds_nothing(box, target):
    assert fuzz(target, box.path, "-seed=1", f"-runs={INPUTS[target]}") >= INPUTS[target]


@pytest.mark.parametrize("name", ["api_test", "files_test"])
def test_the_library_neither_strays_nor_leaks(box, name):
    execute(INSTRUMENTED / "tests/unit" / name, cwd=box.path, env=sanitizer_environment())


@pytest.mark.parametrize("seed", [5, 6, 9, 14])
def test_generated_text_does_not_depend_on_the_compiler_that_built_stencilc(box, seed):
    """This build is clang's, which works out a call's arguments in another order than gcc."""
    spec = box.spec(generate(Choices(seed)))
    box.stencilc("gen", spec, "--mpi", "-o", "usual")
    execute(INSTRUMENTED / "stencilc", "gen", spec, "--mpi", cwd=box.path, env=sanitizer_environment())
    for file in (box / "usual").iterdir():
        assert file.read_text() == (box / file.name).read_text()


def run_sanitized(box, spec, env=None, status=0):
    """These runs are so short that optimising them would take far longer than it saves."""
    options = ("--backend", "omp", "--fuse", 3, "--checkpoint", "saved")
    env = sanitizer_environment() | {"STENCIL_TEST_OPTIMISE": "-O0"} | (env or {})
    return execute(
        INSTRUMENTED / "stencilc", "run", box.spec(spec), *options, cwd=box.path, env=env, status=status
    )


@pytest.mark.parametrize("seed", range(3))
def test_generated_c_is_clean(box, seed):
    run_sanitized(box, generate(Choices(seed)))


def test_a_stray_store_in_generated_c_would_be_seen(box):
    compiler = box.write(
        "faulty_cc",
        """
        #!/bin/sh
        for word; do case $word in *.c) sed -i 's/\\]\\.pointer/].pointer + 4096/g' "$word";; esac; done
        exec cc "$@"
        """,
    )
    compiler.chmod(0o755)
    result = run_sanitized(box, "grid 8; field u = ix; run {}", {"STENCILC_CC": compiler}, status=99)
    assert "AddressSanitizer" in result.stderr and "WRITE" in result.stderr
