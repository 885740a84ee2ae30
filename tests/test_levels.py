"""Finer fields read on coarser levels, and the code that levels share."""

import numpy as np
import pytest
from harness import ROOT

REF = ("--backend", "ref")


def average(a, *factors):
    """Over blocks of cells; the factors are in the order of the array's axes."""
    split = [n for count, factor in zip(a.shape, factors, strict=True) for n in (count // factor, factor)]
    return a.reshape(split).mean(tuple(range(1, 2 * a.ndim, 2)))


def coarser(times, field="k"):
    return "coarse(" * times + field + ")" * times


@pytest.mark.parametrize("times", [1, 3])
@pytest.mark.parametrize(
    ("rule", "pad"),
    [
        ("mirror(k)", lambda k, n: np.pad(k, n, "symmetric")),
        ("k", lambda k, n: np.pad(k, n, "edge")),
        ("depth", lambda k, n: np.pad(k, n) + depths(k.shape, n)),
    ],
    ids=["mirror", "nearest", "depth"],
)
def test_averages_beyond_a_face_are_those_of_fine_ghosts(box, rule, pad, times):
    k = np.random.default_rng(0).random((16, 32))
    box.write("k.npy", k)
    spec = f"""
        grid 32, 16
        field k = load("k.npy")
        boundary k {{ faces: {rule} }}
        field e like {coarser(times)} = k[-1, 0] + 3 * k[1, 1]
        run {{}}
    """
    (e,) = box.fields(spec, "e", *REF)
    padded = average(pad(k, 2**times), 2**times, 2**times)
    np.testing.assert_allclose(e, padded[1:-1, :-2] + 3 * padded[2:, 2:], rtol=1e-14)


def depths(shape, width):
    """Of each ghost cell; at a corner, that along y."""
    y, x = (np.maximum(np.abs(np.arange(-width, n + width) - (n - 1) / 2) - (n - 1) / 2, 0) for n in shape)
    return np.where(y[:, None] > 0, y[:, None], x)


def test_averages_reach_any_depth_for_every_kind_of_field(box):
    k = np.random.default_rng(1).random((256, 512))
    box.write("k.npy", k)
    spec = f"""
        grid 512, 256
        field k = load("k.npy")
        field short : f16 = floor(8 * k)
        field row along X = ix^2
        mask high = k > 0.5
        boundary k {{ faces: mirror(k) }}
        field pair(3)
        field e like coarse({coarser(6, "pair")}, X) = [k[1, 0] + short, row, high + 2 * high[0, 1]]
        run {{}}
    """
    (e,) = box.fields(spec, "e", *REF)
    mean, high = average(k, 64, 128), average(k > 0.5, 64, 128) >= 0.5
    shifted = np.pad(mean, ((0, 0), (0, 1)), "edge")[:, 1:]
    np.testing.assert_allclose(e[..., 0], shifted + average(np.floor(8 * k), 64, 128), rtol=1e-14)
    assert (e[..., 1] == average(np.arange(512.0) ** 2, 128)).all()
    assert (e[..., 2] == high + 2 * np.pad(high, ((0, 1), (0, 0)))[1:]).all()


def test_averages_follow_every_write_and_are_not_redone_without_one(box):
    spec = """
        grid 8
        field k = 1
        field e like coarse(coarse(k))
        kernel add { e += k }
        run {
          repeat 50 { add() }
          for i in 1..3 {
            if i == 2 { k = 100 }
            add()
          }
          var n = 0
          while n < 2 {
            while mean(e) < 1000 * (n + 1) { add() }
            k *= 10
            n += 1
          }
          add()
          print "{mean(e)}"
        }
    """
    report = box.run(spec, "--json", *REF).json
    assert report["printed"] == [str(50 + 201 + 800 + 1000 + 10000)]
    adds, means, writes, refreshes = 50 + 3 + 8 + 1 + 1, 9 + 2 + 1, 4, 1 + 3 + 2 + 1
    joints = 3  # in the `for`, the second half of a refresh and `add` are one kernel
    assert report["launches"] == adds + means + writes + 2 * refreshes - joints


def test_a_reduction_that_a_scalar_choice_passes_over_is_not_launched(box):
    spec = """
        grid 4
        param on = false, nan = 0
        field u = ix
        kernel scale { u *= on ? total(u) : 2 }
        run {
          nan = nan / nan
          scale()
          var a = nan > 0 ? total(u) : -1, b = on and maximum(u) > 0, c = not on or minimum(u) > 0
          on = true
          scale()
          print "{a} {b} {c} {minimum(u) + (total(u) > 0 ? (on ? maximum(u) : mean(u)) : total(u^2))}"
        }
    """
    report = box.run(spec, "--json", *REF).json
    assert report["printed"] == ["-1 0 1 72"]
    assert report["launches"] == 1 + 1 + 2 + 2


def test_a_generated_library_has_no_more_functions_for_a_deeper_cycle(box):
    def functions(size):
        spec = ROOT / "validation/multigrid.stencil"
        box.stencilc(
            "gen", spec, "--backend", "cuda", "--set", f"n={size}", "--set", "variable=true", "-o", "."
        )
        return (box / "multigrid.cu").read_text().count('extern "C" __global__')

    # Large levels fuse their sweeps, and the finest has rivals.
    assert 0 < functions(2**18) <= functions(2**14) <= functions(2**10) + 4


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("grid", "storage"), [("74, 4", "f64"), ("38, 4 periodic X", "f32"), ("2, 2 periodic X", "f32")]
)
def test_transfers_have_the_same_bits_everywhere(box, grid, storage):
    spec = f"""
        grid {grid}
        field u : f32 = random(1)
        boundary u {{ faces: dirichlet(u, y) }}
        field e : {storage} like coarse(u) = restrict(u[-1, 0] * u[2, 1])
        run {{ u += prolong(e)[1, 0] }}
    """
    report = box.verify(spec, "--json", "--backend", box.backends[0]).json
    assert report["same_bits"] and report["ending"] == "finished"


def test_a_row_wraps_when_it_is_read_from_another_level_or_with_fewer_axes(box):
    spec = """
        grid 32, 8 periodic X
        field u = random(1)
        field row along X = cos(x)
        boundary u { faces: 0 }
        field e like coarse(u, [Y]) = restrict(u[-3, 2])
        run { u = u[0, 1] + row[2, 0] }
    """
    assert box.verify(spec, "--json", "--backend", "omp").json["same_bits"]
