"""A checkpoint resumes whatever a later release does to the library."""

import re
import tarfile
import zlib

import numpy as np
import pytest
from harness import SPECS, assert_same_bits
from test_checkpoints import (
    EVERY_ROUND,
    FIRST_RELEASE,
    REF,
    SOLVE,
    contents,
    data_folder,
    edit_manifest,
    lines,
    preload,
    stop_at,
)

SOLVING = FIRST_RELEASE / "solving.stencil"
PLACES = FIRST_RELEASE / "places.tar.gz"
INSIDE_PROCS = [
    *("jacobi", "red_black", "chebyshev", "cg", "v_cycle", "coarsest", "coarsest_odd", "cg_v_cycle"),
    *("defect_correction", "rk2", "ssprk3", "rk4"),
]
RACING_CLOCK = """
    #include <time.h>
    int clock_gettime(clockid_t clock, struct timespec *now) {
        static time_t seconds;
        *now = (struct timespec){seconds += 10};
        return 0;
    }
"""


def unpack(box, case, packed=PLACES):
    """Puts an earlier run's checkpoint `saved`, and what it wrote, in the box. Gives its options."""
    with tarfile.open(packed) as archive:
        for member in archive:
            folder, _, name = member.name.partition("/")
            if folder == case and member.isfile():
                box.write(name, archive.extractfile(member).read())
    settings = [word for name, value in lines(box / "saved", "set") for word in ("--set", f"{name}={value}")]
    return ("--grid", "x".join(lines(box / "saved", "grid")[0]), *settings, *REF)


def carry(folder, name, edit):
    """Makes a checkpoint one of a release in which this library is otherwise."""
    path = data_folder(folder) / f"{name}.stencil"
    path.write_text(edit(path.read_text()))
    checksum = f"{zlib.crc32(path.read_bytes()):08x}"
    edit_manifest(folder, lambda body: re.sub(rf"(library {name} \S+) \w+", rf"\1 {checksum}", body))


def assert_second_round_is_this_release_s(box, first, options):
    box.run(SOLVING, "-o", "fresh", "--in", f"u={first}", *options)
    assert_same_bits(np.load(box / "out/u_2.npy"), np.load(box / "fresh/u_1.npy"))


def first_row(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)[0]


# ---- Checkpoints of the first release, which carry no library


@pytest.mark.parametrize("case", INSIDE_PROCS)
def test_the_interrupted_call_ends_as_it_began_and_later_ones_are_new(box, case):
    options = unpack(box, case)
    (warning,) = box.run(SOLVING, "-o", "out", "--resume", "saved", "--json", *options).json["warnings"]
    proc = lines(box / "saved", "at")[0][0].split("/")[1].split("@")[0]
    assert f"the first release's `{proc}` has finished" in warning
    np.testing.assert_allclose(np.load(box / "out/u_1.npy"), np.load(box / "u_1.npy"), rtol=0, atol=1e-12)
    np.testing.assert_allclose(first_row(box / "out/log.csv"), first_row(box / "log.csv"), rtol=1e-7)
    assert_second_round_is_this_release_s(box, "out/u_1.npy", options)


def test_the_interrupted_call_may_be_interrupted_again(box):
    options = unpack(box, "cg")
    box.run(SOLVING, "-o", "unbroken", "--resume", "saved", *options)
    # The loop of `cg` is saved only once the wait for the spec's own is over, and this clock races.
    racing = preload(box, RACING_CLOCK)
    (box / "out/u_1.npy").mkdir(parents=True)
    box.run(SOLVING, "-o", "out", "--resume", "saved", *EVERY_ROUND, *options, env=racing, status=3)
    (box / "out/u_1.npy").rmdir()
    assert "/cg@" in lines(box / "saved", "at")[0][0] and lines(box / "saved", "library")
    box.run(SOLVING, "-o", "out", "--resume", "saved", *options)
    assert contents(box / "out") == contents(box / "unbroken")


@pytest.mark.gpu
def test_every_back_end_finishes_the_interrupted_call(box, backend):
    options = unpack(box, "v_cycle")
    box.run(SOLVING, "-o", "ref", "--resume", "saved", *options)
    box.run(SOLVING, "-o", "out", "--resume", "saved", *options[: -len(REF)], *backend.options)
    assert contents(box / "out") == contents(box / "ref")


def test_the_spec_s_own_loop_goes_on_with_the_new_solvers(box):
    options = unpack(box, "own_loop")
    warning = box.run(SOLVING, "-o", "out", "--resume", "saved", "--quiet", *options).stderr
    assert "computed with the first release's library" in warning and "finished" not in warning
    assert first_row(box / "out/log.csv").tolist() == first_row(box / "log.csv").tolist()
    assert_second_round_is_this_release_s(box, "u_1.npy", options)


def test_a_flow_goes_on_with_the_new_walls(box):
    options, spec = unpack(box, "walls"), FIRST_RELEASE / "walls.stencil"
    weights = np.array(lines(box / "saved", "weights")[0][1:], float)
    box.write("f.npy", np.moveaxis(np.load(data_folder(box / "saved") / "f.npy"), 0, -1) + weights)
    left = lines(box / "saved", "rounds")[0][1]
    (fresh,) = box.fields(spec, "f", "--in", "f=f.npy", "--set", f"steps={left}", *options)
    (resumed,) = box.fields(spec, "f", "--resume", "saved", *options)
    np.testing.assert_allclose(resumed, fresh, rtol=1e-13)


# ---- Later ones


def test_a_checkpoint_carries_each_library_that_its_run_saw(box):
    stop_at(box, SOLVE, "z_2.npy", *REF)
    carried = {name: data_folder(box / "saved") / file for name, file, _ in lines(box / "saved", "library")}
    assert {"prelude", "fd", "solvers"} <= carried.keys() and "lbm" not in carried
    assert all(path.read_bytes() == (SPECS / "lib" / path.name).read_bytes() for path in carried.values())
    carry(box / "saved", "fd", lambda text: f"# Only a comment is new.\n{text}")
    assert box.run(SOLVE, "-o", "out", "--resume", "saved", "--quiet", *REF).stderr == ""


CARRYING = FIRST_RELEASE / "carrying.stencil"


def test_all_that_the_library_keeps_is_saved(box):
    box.run(CARRYING, "-o", "unbroken", *REF)
    stop_at(box, CARRYING, "call_2.csv", *REF)
    box.run(CARRYING, "-o", "out", "--resume", "saved", *REF)
    assert contents(box / "out") == contents(box / "unbroken")


@pytest.mark.parametrize("packed", sorted(FIRST_RELEASE.glob("carrying*.tar.gz")), ids=lambda path: path.name)
def test_the_library_of_an_earlier_release_still_compiles_and_means_the_same(box, packed):
    """A release whose library needs a new built-in adds an archive: `saved` and `end.*` of the test above."""
    box.run(CARRYING, "-o", "out", "--resume", "saved", *unpack(box, "carrying", packed))
    np.testing.assert_allclose(np.load(box / "out/end.npy"), np.load(box / "end.npy"), rtol=1e-8, atol=1e-10)
    ends = [np.loadtxt(box / name, delimiter=",", skiprows=1) for name in ("out/end.csv", "end.csv")]
    np.testing.assert_allclose(*ends, rtol=1e-8)


OTHER_RELEASE = {
    "prelude": "const X = 0; fn clamp(v, low, high) = min(max(v, low), high) + 1/2",  # and no `spread`
    "fd": "fn laplace(e) = e[1] - e[-1]",
    "solvers": """param calls = 0
        proc jacobi(A, u, b, sweeps) {
          calls += 1; field d like u = b; repeat sweeps { d += A(u); u += calls * d }
        }""",
}
LATER = """
    use fd
    use solvers
    grid 5 periodic X
    field u = ix
    fn A(v) = laplace(v)
    run {
      var n = 0
      repeat 2 { n += 1 }
      write "begun_{n}.npy" u
      jacobi(A, u, clamp(x, 1, 2), 4)
      write "u_{n}.npy" u
      record "u.csv" value = sample(u, [2])
    }
"""


def test_a_run_keeps_its_library_through_every_checkpoint(box):
    stop_at(box, LATER, "begun_2.npy", *REF)
    for name, text in OTHER_RELEASE.items():
        carry(box / "saved", name, lambda _, text=text: text)
    stop_at(box, LATER, "u_2.npy", "--resume", "saved", *REF)
    assert "/jacobi@" in lines(box / "saved", "at")[0][0]
    warning = box.run(LATER, "-o", "out", "--resume", "saved", "--quiet", *REF).stderr
    assert "saved carries another release's `prelude`, `fd`, `solvers`" in warning
    u = np.arange(5.0)
    d = np.clip(u + 0.5, 1, 2) + 0.5
    for _ in range(4):
        d += np.roll(u, -1) - np.roll(u, 1)
        u += d
    assert np.load(box / "out/u_2.npy").tolist() == u.tolist()
    assert np.loadtxt(box / "out/u.csv", skiprows=1) == (u[1] + u[2]) / 2


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('proc jacobi(A, u, b, n) { write "../taken.npy" u }', "a library may not write files"),
        ('proc jacobi(A, u, b, n) { record "../taken.csv" n }', "a library may not write files"),
        ('use "../../test.stencil"', "a library may use only other libraries"),
        ("proc (", "the one that saved carries"),
    ],
    ids=["write", "record", "use", "syntax"],
)
def test_a_carried_library_reaches_no_further_than_a_built_in_one(box, text, reason):
    stop_at(box, LATER, "begun_2.npy", *REF)
    carry(box / "saved", "solvers", lambda _: text)
    assert reason in box.run(LATER, "-o", "out", "--resume", "saved", *REF, status=2).stderr
    assert not list(box.path.glob("taken.*"))


def test_a_damaged_library_is_refused(box):
    stop_at(box, LATER, "begun_2.npy", *REF)
    (data_folder(box / "saved") / "fd.stencil").write_text(OTHER_RELEASE["fd"])
    assert "fd.stencil is damaged" in box.run(LATER, "--resume", "saved", *REF, status=2).stderr
