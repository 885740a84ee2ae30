"""Runs the stencilc command in a folder of a test's own."""

import json
import os
import shlex
import subprocess
import textwrap
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("STENCIL_BUILD", "build")
INSTRUMENTED = BUILD / "instrumented"  # with sanitizers, and coverage for the fuzzers
STENCILC = BUILD / "stencilc"
SPECS = ROOT / "specs"
SHAPES = ("global", "column", "shared")
TIMEOUT_S = int(os.environ.get("STENCIL_TEST_TIMEOUT", "120"))  # of one command
CHECKER = shlex.split(os.environ.get("STENCIL_TEST_CHECKER", ""))  # a tool that the command runs under
SMALL_DISK = (
    "sh",
    "-c",
    'trap "" XFSZ; ulimit -f 2; exec "$@"',
    "sh",
)  # runs a command whose files end at 1 KiB


def sanitizer_environment():
    """For programs of the sanitized build. A finding ends them with status 99."""
    tools = ROOT / "tests/sanitized"
    return {
        **{name: value for name, value in os.environ.items() if name != "CC"},
        "PATH": f"{tools}:{os.environ['PATH']}",
        "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1:intercept_tls_get_addr=0:allow_addr2line=1",
        "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
        "LSAN_OPTIONS": f"print_suppressions=0:suppressions={tools / 'leaks.txt'}",
    }


class Result(subprocess.CompletedProcess):
    @property
    def json(self):
        return json.loads(self.stdout)


@dataclass(frozen=True)
class Backend:
    """A back end and, if it is forced, a GPU kernel shape."""

    name: str
    shape: str | None = None

    @property
    def options(self):
        return ("--backend", self.name) + (("--schedule", self.shape) if self.shape else ())

    def __str__(self):
        return f"{self.name}-{self.shape}" if self.shape else self.name


def execute(*command, cwd=None, env=None, status=0, stdin=None):
    """Runs a program and checks its exit status, unless `status` is None. `env` adds to the environment."""
    words = CHECKER * (command[0] == STENCILC) + [str(word) for word in command]
    if Path(words[0]).name.startswith(("mpirun", "mpiexec")):  # MPI leaks from modules that it has unloaded
        env = {"LSAN_OPTIONS": "detect_leaks=0", **(env or {})}
    done = subprocess.run(
        words,
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        input=stdin or "",
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=TIMEOUT_S,
        check=False,
    )
    assert status is None or done.returncode == status, (
        f"{' '.join(words)}\nended with status {done.returncode}, not {status}\n{done.stdout}{done.stderr}"
    )
    return Result(words, done.returncode, done.stdout, done.stderr)


class Sandbox:
    """A temporary folder that commands run in. `box / "name"` is a path inside it."""

    def __init__(self, path, backends=("omp", "opencl")):
        self.path = path
        self.backends = backends

    def __truediv__(self, name):
        return self.path / name

    def write(self, name, content):
        """Writes bytes as they are, an array as .npy, or text without its common indentation."""
        path = self / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, np.ndarray):
            np.save(path, content)
        else:
            path.write_text(textwrap.dedent(content).removeprefix("\n"), encoding="utf-8")
        return path

    def spec(self, spec, name="test.stencil"):
        """The name of a spec that is given as a Path, or as text, which is written to `name`."""
        return spec if isinstance(spec, Path) else self.write(name, spec).relative_to(self.path)

    def stencilc(self, *arguments, **keywords):
        """Runs the command here. Takes the keywords of `execute`."""
        return execute(STENCILC, *arguments, cwd=self.path, **keywords)

    def run(self, spec, *options, **keywords):
        return self.stencilc("run", self.spec(spec), *options, **keywords)

    def verify(self, spec, *options, **keywords):
        return self.stencilc("verify", self.spec(spec), *options, **keywords)

    def verify_everywhere(self, spec, *options):
        """Holds each back end under test, in each of its shapes, to the bits of the reference."""
        choice = ("--backend", ",".join(self.backends), "--budget", TIMEOUT_S)
        report = self.verify(spec, "--json", *choice, *options).json
        ran = [entry["backend"] for entry in report["backends"]]
        assert all(ran.count(name) >= (1 if name == "omp" else len(SHAPES)) for name in self.backends), ran
        assert report["ending"] in ("finished", "launches") and report["compared_launches"] > 0
        assert report["same_bits"]

    def fields(self, spec, names, *options, **keywords):
        """Runs a spec and gives a list of the final arrays of the fields in `names`, such as "u v"."""
        saves = [word for name in names.split() for word in ("--out", f"{name}=final_{name}.npy")]
        self.run(spec, *saves, *options, **keywords)
        return [np.load(self / f"final_{name}.npy") for name in names.split()]


def concurrently(function, items):
    """Maps a function that mostly waits for other processes."""
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(function, items))


def assert_same_bits(actual, expected):
    """Signed zeros count. Any NaN equals any other, since devices differ in the payloads they make."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    bits = f"u{actual.itemsize}"
    wrong = (actual.view(bits) != expected.view(bits)) & ~(np.isnan(actual) & np.isnan(expected))
    if wrong.any():
        first = tuple(np.argwhere(wrong)[0])
        raise AssertionError(
            f"{wrong.sum()} of {wrong.size} differ; at {first}, {actual[first]!r} is not {expected[first]!r}"
        )
