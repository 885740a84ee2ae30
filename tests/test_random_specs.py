"""Enough random specs to use the whole language; `make random-specs` runs any number."""

from collections import Counter

import pytest
from harness import ROOT
from random_specs.check import QUICK_COMPILER, Setup, Trial, check_seed, first_failure
from random_specs.choices import Choices
from random_specs.generate import generate

# The listed seeds bring in what the others lack: sparse lattices, limiters, WENO and inner products.
SEEDS, BATCH = [*range(110), 119, 133, 136, 174, 182, 183], 20
GRADIENT_SEEDS = (3,)


def assert_all_pass(seeds, setup):
    counts = Counter()
    for seed in seeds:
        report = check_seed(seed, setup, counts, shrinking_tries=100)
        assert not report, report
    return counts


@pytest.mark.parametrize("first", range(0, len(SEEDS), BATCH))
def test_on_the_cpu(first):
    seeds = SEEDS[first : first + BATCH]
    counts = assert_all_pass(seeds, Setup(schedules=2, compiler=QUICK_COMPILER))
    assert counts["omp runs"] == 2 * len(seeds) and counts["fused runs"] > 0


def test_lattices_that_can_be_sparse_are_run_so():
    seeds = [seed for seed in SEEDS if "f, mass_of_f =" in generate(Choices(seed))][:2]
    assert assert_all_pass(seeds, Setup(schedules=1, compiler=QUICK_COMPILER))["sparse runs"] > 0


@pytest.mark.gpu
def test_with_optimised_kernels(backend):
    assert_all_pass([201], Setup((backend.name,), schedules=1))


def test_gradients():
    counts = assert_all_pass(GRADIENT_SEEDS, Setup(schedules=1, compiler=QUICK_COMPILER, gradients=True))
    assert counts["agrees gradients"] >= 2 * len(GRADIENT_SEEDS)


def test_under_oclgrind():
    oclgrind = Setup(("opencl",), schedules=2, launcher=(ROOT / "tests/checked", "oclgrind"))
    assert_all_pass(range(205, 209), oclgrind)


# What longer searches have found, shrunk.
FOUND = {
    "a shifted read of a field that lacks an axis": """
        grid 13, 1 periodic X, Y
        field a = random(97)
        field row along X = cos(ix)
        run { a = row[2, 0] + row[-1, 0] + a[1, 0] }
    """,
    "a shifted read of a finer level": """
        grid 14, 6 periodic X
        field a = random(97)
        boundary a { faces: 0 }
        run { field e like coarse(a, [Y]) = restrict(a[-1, 1]); a = prolong(e) }
    """,
    "random numbers at other indices": """
        grid 4 periodic X
        field a
        run { a += at(random(9), [nx - 1 - ix]) }
    """,
    "a wake cut on a coarse level": """
        grid 6, 4
        field a = random(97)
        boundary a { bottom: at(a, [(nx - 1 - ix) % nx, depth - 1]); faces: 0 }
        run { field e like coarse(a) = restrict(a); a = prolong(e) }
    """,
}


@pytest.mark.parametrize("name", FOUND)
def test_what_was_found_stays_mended(name):
    assert first_failure([Trial(FOUND[name], "omp")], Setup(compiler=QUICK_COMPILER), Counter()) is None


def test_the_specs_use_the_whole_language():
    specs = [generate(Choices(seed)) for seed in SEEDS]
    for words in (
        *(
            "grid 1, ",
            "grid 131, ",
            "iz",
            "dirichlet",
            "neumann",
            "mask m",
            "where not m",
            "where ix",
            "along X",
        ),
        *(
            "D1Q",
            "D2Q9",
            "f, mass_of_f =",
            "D3Q",
            "coarse(",
            "prolong",
            ": half",
            ": single",
            "total(",
            "over =",
            "sample(",
        ),
        *(
            "minmod",
            "weno5",
            "diff(",
            "rk2",
            "ssprk3",
            "rk4",
            "field s",
            "near(",
            "heard",
            "force_on",
            "inner(",
        ),
        *(
            "sweep X",
            "sweep Y down",
            "sweep Z",
            "kernel scan",
            "] != (",
            " by -3",
            " by turn",
            "for k in 0..4 by",
        ),
        *("table(", "rows(", "interpolate(", "gains(", "(at(", ": at(", "[x + dx", "w(floor(", "w(k) ="),
        *(
            "dust +=",
            "tagged = ",
            "(mass / 2",
            "* deposit(",
            "= ((deposit(",
            "posts.csv",
            "dust.npy",
            "cloud.",
        ),
    ):
        assert sum(words in spec for spec in specs) >= 2, words


def test_a_planted_fault_is_found_and_shrunk(box):
    """This compiler reads the wrong cell wherever a kernel wraps to the left."""
    compiler = box.write(
        "faulty_cc",
        f"""
        #!/bin/sh
        for word; do case $word in *.c) sed -i 's/sc_wrap(x - 1, nx)/sc_wrap(x - 2, nx)/' "$word";; esac; done
        exec {QUICK_COMPILER} "$@"
        """,
    )
    compiler.chmod(0o755)
    setup = Setup(schedules=1, compiler=str(compiler))
    suspects = (seed for seed in SEEDS if "periodic X" in generate(Choices(seed)))
    seed, report = next(
        (seed, report) for seed in suspects if (report := check_seed(seed, setup, Counter(), 25))
    )
    heading, small = report.split("\n", 1)
    assert "omp" in heading and "differs" in heading and len(small) < 0.6 * len(generate(Choices(seed)))
