"""The classic SBLOCK form."""

import numpy as np
import pytest
from harness import assert_same_bits

REF = ("--backend", "ref")
LINE = '''
    kind = "stencil"
    bpin = ["p"]
    bpout = ["q"]
    lookup = ((-1, 0, 0), (0, 0, 0), (1, 0, 0))
    calc = {"lvalue": "q", "rvalue": """keep * p[0][0][0] + mix * (p[-1][0][0] + p[1][0][0])"""}
'''
SETTINGS = ("--set", "keep=0.5", "--set", "mix=1/4")


def test_it_runs_once_inside_the_grid_of_its_input(box):
    p = np.random.default_rng(0).integers(0, 99, (3, 4, 7)).astype(np.float32)
    box.write("p.npy", p)
    (q,) = box.fields(LINE, "q", "--in", "p=p.npy", *SETTINGS, *REF)
    expected = np.zeros_like(p)
    expected[..., 1:-1] = 0.5 * p[..., 1:-1] + 0.25 * (p[..., :-2] + p[..., 2:])
    assert_same_bits(q, expected)


def test_it_gives_the_graph_of_the_ordinary_form(box):
    ordinary = """
        precision f32
        grid 9, 8, 7
        param keep = 1, mix = 1
        field p, q
        kernel step where 1 <= ix < nx - 1 { q = keep * p + mix * (p[-1, 0, 0] + p[1, 0, 0]) }
    """
    options = ("--grid", "9x8x7", *SETTINGS, "--backend", "omp", "--json")
    classic, same = (box.stencilc("explain", box.spec(spec), *options).json for spec in (LINE, ordinary))
    for key in ("name", "reads", "writes", "operations", "bytes_per_cell", "buffers"):
        assert classic["kernels"][-1][key] == same["kernels"][-1][key]


def test_a_list_is_one_kernel_in_the_spellings_of_c_and_python(box):
    u, v = np.random.default_rng(1).integers(1, 99, (2, 5, 6)).astype(np.float32)
    box.write("u.npy", u)
    box.write("v.npy", v)
    spec = """
        # in any order
        bpout = ('in', 'v',)
        bpin = ['in', 'v']  # `in` is no reserved word here

        kind = 'stencil'
        calc = [{'lvalue': 'in', 'rvalue': '''0.5f * v[2][0]
                                              - dx * fabsf(-in[0][-1])'''},
                {'rvalue': 'v > 50 ? fmaxf(in[0][0], nx) : sqrtf(4.f)', 'lvalue': 'v[0][0]'}]
        lookup = [(0, 0), (+2, 0),
                  (0, -1)]
    """
    inputs = ("--in", "in=u.npy", "--in", "v=v.npy", "--set", "dx=3", "--set", "nx=40")
    new_u, new_v = box.fields(spec, "in v", *inputs, *REF)
    expected_u, expected_v = u.copy(), v.copy()
    expected_u[1:, :-2] = 0.5 * v[1:, 2:] - 3 * u[:-1, :-2]
    expected_v[1:, :-2] = np.where(v > 50, np.maximum(u, 40), 2)[1:, :-2]
    assert_same_bits(new_u, expected_u)
    assert_same_bits(new_v, expected_v)


def test_a_long_formula_and_comment_are_read(box):
    spec = "#" * 100_000 + LINE.replace("keep *", "0 + " * 300 + " " * 100_000 + "keep *")
    assert box.stencilc("check", box.spec(spec)).stderr == ""


def test_check_needs_neither_grid_nor_parameters(box):
    assert box.stencilc("check", box.spec(LINE)).stderr == ""


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(-1, 0, 0), ", "", "5:64: error: the offset (-1, 0, 0) is missing from `lookup`"),
        ("(-1, 0, 0)", "(1, 0, 0)", "4:33: error: the offset (1, 0, 0) is in `lookup` twice"),
        ("(-1, 0, 0)", "(-1, 0)", "one number for each of the same 1 to 3 axes"),
        ("(-1, 0, 0)", "(-1.5, 0, 0)", "an offset is a whole number"),
        ("p[0][0][0]", "p[0][0]", "takes 3 offsets here, as in `a[0][0][0]`"),
        ("p[0][0][0]", "p[0][0][0][0]", "takes 3 offsets here"),
        ("p[0][0][0]", "q[0][0][0]", "`q` is read as a field, but is not in `bpin`"),
        ("p[0][0][0]", "r[0][0][0]", "`r` is read as a field, but is not in `bpin`"),
        ("p[0][0][0]", "[1, 2]", "takes only arithmetic"),
        ("p[1][0][0])", "p[1][0][0]) +", "expected a value, but found the closing quote"),
        ('"lvalue": "q"', '"lvalue": "p"', "`p` is assigned, but is not in `bpout`"),
        ('"lvalue": "q"', '"lvalue": "q[1][0][0]"', "an `lvalue` can't have an offset"),
        ('"lvalue": "q", ', "", "needs `lvalue` here too"),
        ('["q"]', '["q", "r"]', "`r` is in `bpout`, but `calc` never assigns it"),
        ('["p"]', '["p", "p"]', "`p` is listed twice"),
        ('["p"]', "[p]", "a name goes in quotes"),
        ('["p"]', '"p"', "this must be a list of names"),
        ('"stencil"', '"reduce"', 'the only `kind` is "stencil"'),
        ("lookup", "lokup", "has no `lokup` here; did you mean `lookup`?"),
        ('"""}', "}", "these quotes are never closed"),
        (
            "mix *",
            "blend *",
            "`blend` is in neither `bpin` nor `bpout`, so it is a parameter: give --set blend=",
        ),
    ],
)
def test_a_fault_is_named(box, old, new, message):
    assert message in box.run(LINE.replace(old, new), "--grid", "4x4x4", *SETTINGS, *REF, status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "give --grid, or a file with --in"),
        (("--grid", "2x5x5"), "need at least 3 cells along x, but the grid has 2"),
        (("--grid", "5x5"), "this grid is 3-D, but --grid gives 2 counts"),
        (("--in", "p=flat.npy"), "these offsets are 3-D, but flat.npy, which gives the grid, is 2-D"),
    ],
)
def test_a_grid_that_does_not_serve_is_named(box, options, message):
    box.write("flat.npy", np.zeros((5, 5)))
    assert message in box.run(LINE, *options, *SETTINGS, *REF, status=2).stderr
