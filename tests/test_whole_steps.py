"""Parts, dead stores, joints, merged passes, races and gathers: each keeps the bits of `ref`."""

import re

import numpy as np
import nvrtc
import pytest
from harness import ROOT, assert_same_bits

FLUXES = """
    use fd
    use solvers
    precision f32
    grid 45, 14, 11{periodic}
    field u = 1 + random(1)
    {rule}
    fn flux(v, a) = exp(-weno5(v, a, 1)) / sqrt(1 + weno5(v, a, -1)[unit(a)]^2)
    proc step() {{ rk2(u, fn(v) => -sum(diff_down(flux(v, a), a) for a in range(2)), 0.1) }}
    run {{ repeat 3 {{ step() }} }}
"""
PERIODIC_FLUXES = FLUXES.format(periodic=" periodic X, Y, Z", rule="")
WALLED_FLUXES = FLUXES.format(periodic="", rule="boundary u { faces: mirror(u) }")

STAGES = """
    use fd
    use solvers
    precision f32
    param steps = 5, t = 0
    grid 70, 37 periodic Y
    field c = random(1)
    field dose
    boundary c { faces: neumann(c, t) }
    run {
      repeat steps {
        rk4(c, fn(e) => 0.1 * laplace(e) - diff(e, X) * sin(t), 0.3, time = t)
        c += 0.1 where ix == 3 and iy < 2
        dose += c^2
        record "mean.csv" mean = mean(c)
      }
    }
"""


def explain(box, spec, *options):
    return box.stencilc("explain", box.spec(spec), "--json", *options).json


def kernel_names(report):
    return [kernel["name"] for kernel in report["kernels"]]


def run_loop(report):
    (loop,) = (loop for loop in report["loops"] if loop["kind"] == "repeat")
    return loop


def assert_as_ref(box, spec, names, *options):
    for actual, expected in zip(
        box.fields(spec, names, *options), box.fields(spec, names, "--backend", "ref"), strict=True
    ):
        assert_same_bits(actual, expected)


# ---- Parts


@pytest.mark.gpu
@pytest.mark.parametrize("spec", [PERIODIC_FLUXES, WALLED_FLUXES], ids=["periodic", "walled"])
def test_a_flux_is_worked_out_once(box, backend, spec):
    in_parts, whole = (
        explain(box, spec, *backend.options),
        explain(box, spec, *backend.options, "--copies", 1),
    )
    assert "set_u_ahead" in kernel_names(in_parts) and "set_u_ahead" not in kernel_names(whole)
    assert run_loop(in_parts)["operations"] < 0.6 * run_loop(whole)["operations"]
    assert_as_ref(box, spec, "u", *backend.options)


@pytest.mark.gpu
def test_verify_counts_parts_as_their_kernel(box):
    box.verify_everywhere(PERIODIC_FLUXES)


def test_intermediates_give_way_when_memory_is_short(box):
    options = ("--backend", "omp", "--grid", "64x64x64", "--fuse", 1)
    roomy = explain(box, PERIODIC_FLUXES, *options)
    tight = explain(box, PERIODIC_FLUXES, *options, "--memory", int(roomy["memory_bytes"]) - 1)
    assert tight["copies"] == 2 and tight["memory_bytes"] < roomy["memory_bytes"]
    assert "set_u_ahead" not in kernel_names(tight)


# ---- Dead stores


def test_the_zeros_of_an_integrator_are_not_stored(box):
    assert not {"init_old", "init_slopes"} & set(kernel_names(explain(box, STAGES)))


@pytest.mark.parametrize(
    ("between", "is_dropped"),
    [
        ("", True),
        ("n += 1", True),
        ("b = 3", True),
        ("b = a", False),
        ('print "{total(a)}"', False),
        ('write "a.npy" a', False),
        ("if n > 0 { b = 1 }", False),
        ("repeat 2 { b += 1 }", False),
    ],
)
def test_a_store_is_dropped_only_if_nothing_can_see_it(box, between, is_dropped):
    spec = f"""
        grid 8
        param n = 0
        field a, b
        kernel first {{ a = 7 }}
        kernel second {{ a = b + 1 }}
        run {{
          first(); {between}
          second()
        }}
    """
    plan = box.stencilc("explain", box.spec(spec), "--dump", "dead").stdout
    assert ("stage first" not in plan.split("routine run")[1].split("routine ")[0]) == is_dropped


def test_a_store_to_some_cells_leaves_the_others_alive(box):
    spec = "grid 8\nfield a, b\nrun { a = 7; a = 1 where ix < 3; b = 7; b = 1 where ix % 2 == 0 }"
    a, b = box.fields(spec, "a b")
    assert a.tolist() == [1] * 3 + [7] * 5 and b.tolist() == [1, 7] * 4


def test_a_local_field_lives_from_one_round_to_the_next(box):
    spec = "grid 8\nfield a\nrun { field s like a = 1; repeat 3 { a += s; s = 2 * a } }"
    assert box.fields(spec, "a", "--fuse", 2)[0].tolist() == [9] * 8


# ---- Joints

MEAN_FLOW = """
    use lbm
    precision f32
    const L = D2Q9
    param t = 0
    grid 75, 21 periodic X
    mask body = hypot(x - 30, y - 9) < 5
    lattice f(L) = equilibrium(L, 1 + random(1) / 100, [0.05, 0])
    boundary f { body: bounce_back(L, f); faces: bounce_back(L, f) }
    field summed(2), fastest
    kernel step where not body { f = bgk(L, stream(f), 1.2 + t) }
    proc average() {
      summed += velocity(L, f);
      fastest = max(fastest, summed(X) * density(L, f)) where not body
    }
    run { repeat 5 { step(); t += 0.01; BETWEEN; average() } }
"""
DESCENT = """
    use fd
    param steps = 4, rr = 0
    grid 4200, 9
    mask hole = ix == 7
    field u, r = random(1), Ar
    boundary r { faces: 0 }
    run {
      repeat steps {
        Ar = -laplace(r)
        var alpha = total(r * r) / total(r * Ar)
        u, r = u + alpha * r, r - alpha * Ar
        rr = maximum(r, where = not hole)
        record "rr.npy" rr
      }
    }
"""


@pytest.mark.gpu
def test_a_running_mean_joins_the_step(box, variant):
    joined, apart = (MEAN_FLOW.replace("BETWEEN", between) for between in ("t += 0", "expect t > 0"))
    assert run_loop(explain(box, joined, *variant.options))["passes"] == 1
    assert run_loop(explain(box, apart, *variant.options))["passes"] == 2
    unjoined = apart.replace("summed += velocity(L, f);", "summed += velocity(L, f); expect t > 0")
    for actual, expected in zip(
        box.fields(joined, "f summed fastest", *variant.options),
        box.fields(unjoined, "f summed fastest", "--backend", "ref"),
        strict=True,
    ):
        assert_same_bits(actual, expected)


@pytest.mark.parametrize(
    ("step", "joins", "expected"),
    [
        ("a = a + n; b = b + a", True, 5),
        ("a = a + n; n += 1; b = b + a * n", False, 2 * 2 + 4 * 3),
        ("a = 3; b = b + a / 2", False, 3),
        ("a = a + n; b = b + a[1]", False, 5),
        ("h = h + 1/3; b = 3 * h", False, 3 * 2 * float(np.float16(1 / 3))),
        ("if n > 5 and maximum(a) > 0 { a = a + 7 }; b = b + a", False, 2),
    ],
    ids=["plain", "assigned between", "constant", "shifted", "rounded", "jumped over"],
)
def test_kernels_join_only_where_that_changes_nothing(box, step, joins, expected):
    spec = f"grid 8 periodic X\nparam n = 1\nfield a = 1, b, h : f16\nrun {{ repeat 2 {{ {step} }} }}"
    assert box.fields(spec, "b")[0].tolist() == [expected] * 8
    assert any("_and_" in name for name in kernel_names(explain(box, spec))) == joins


@pytest.mark.parametrize(
    ("between", "last", "is_postponed", "expected"),
    [
        ("s = total(r)", "p = r + s * p", True, 1 + 2 * 3 + 2 * 39),
        ("s = total(r)", "p = u + s * p", True, 1 + 2 * 3 + 2 * 43),
        ("s = total(r)", "r = r + s", False, 1 + 2 * 3 + 2 * 3),
        ("s = total(r)", "p = u[1] + s * p", False, 1 + 2 * 3 + 2 * 43),
        ("s = total(u + r - 3)", "p = r + s * p", False, 1 + 2 * 3 + 2 * 87),
        ("s = total(r); n += 1", "p = r + s * p", False, 1 + 2 * 3 + 3 * 39),
        ("n = total(r)", "p = r + n * p", False, 1 + 2 * 3 + 12 * 39),
        ("s = total(r); p = 5 where ix < 9", "p = r + s * p", False, 1 + 2 * 3 + 2 * 63),
        ("s = total(r); if s > 0 { break }", "p = r + s * p", False, 1 + 2 * 3),
        ('s = total(r); write "u.npy" u', "p = r + s * p", False, 1 + 2 * 3 + 2 * 39),
    ],
    ids=[
        "plain",
        "read by the taker",
        "no gain",
        "read beside",
        "read between",
        "scalar assigned",
        "scalar reduced",
        "input stored",
        "break",
        "output",
    ],
)
def test_a_store_is_postponed_only_where_that_changes_nothing(box, between, last, is_postponed, expected):
    step = f"u, r = u + n * p, r + 1; {between}; {last}"
    spec = (
        f"grid 4 periodic X\nparam n = 2, s = 0\nfield u = 1, r = 2, p = 3\nrun {{ repeat 2 {{ {step} }} }}"
    )
    assert box.fields(spec, "u")[0].tolist() == [expected] * 4
    assert any("_later_and_" in name for name in kernel_names(explain(box, spec))) == is_postponed


def test_a_store_stays_with_one_that_overwrites_its_input(box):
    step = "u, r = u + p * r, r + 1; s = total(r); p = r + s * p"
    spec = f"grid 4\nparam s = 0\nfield u = 1, r = 2, p = 3\nrun {{ repeat 2 {{ {step} }} }}"
    assert box.fields(spec, "u")[0].tolist() == [1 + 3 * 2 + 39 * 3] * 4


@pytest.mark.gpu
def test_reductions_ride_along(box, backend):
    rivals = run_loop(explain(box, DESCENT, *backend.options, "--fuse", 2))["rivals"]
    assert [rival["kernels"] for rival in rivals] == ["set_Ar_and_total", "set_u_r_and_maximum"]
    assert_as_ref(box, DESCENT, "u r", *backend.options, "--fuse", 2)
    box.verify(DESCENT, *backend.options, "--fuse", 2)


# ---- Merged passes and races


@pytest.mark.gpu
def test_kernels_merge_beside_a_reduction(box, backend):
    (rival,) = run_loop(explain(box, STAGES, *backend.options, "--fuse", 2))["rivals"]
    assert len(rival["kernels"].split(", ")) == 6 and rival["bytes_saved"] > 0
    assert_as_ref(box, STAGES, "c dose", *backend.options, "--fuse", 2)


@pytest.mark.gpu
def test_a_rule_in_the_first_plane_finds_what_a_later_stage_holds(box, backend):
    """The rule for `a` reads `b` in a plane that otherwise only the second kernel needs, and later."""
    spec = """
        grid 17, 6, 5 periodic X, Y
        field a = random(1), b = random(2), c
        boundary a { faces: b }
        boundary b { faces: 0 }
        boundary c { faces: 0 }
        run { repeat 2 { c = a[0, 0, -1] + b[0, 0, 1]; a = c[0, 0, 1] + b[0, 0, 1]; print "." } }
    """
    assert_as_ref(box, spec, "a c", *backend.options, "--fuse", 2)


def test_a_step_in_two_dimensions_merges_in_blocks(box):
    options = ("--backend", "omp", "--fuse", 2, "--schedule", "shared", "--tile", "64x7")
    (rival,) = run_loop(explain(box, STAGES, *options))["rivals"]
    assert rival["summary"].startswith("blocks: 6 kernels in a pass, over 7 rows,")
    assert_as_ref(box, STAGES, "c dose", *options)


@pytest.mark.gpu
def test_verify_follows_a_pass_that_stores_no_local_field(box):
    plan = box.stencilc(
        "explain", box.spec(STAGES), "--dump", "schedule", "--backend", "cuda", "--fuse", 2
    ).stdout
    merged = plan.split("a rival")[1].split("routine")[0]
    assert "makes slopes" in merged and "makes slopes, stored" not in merged
    box.verify_everywhere(STAGES, "--fuse", 2)


@pytest.mark.gpu
@pytest.mark.large
def test_a_race_is_decided_and_changes_no_bit(box, backend):
    options = (*backend.options, "--grid", "1024x1024", "--set", "steps=14")
    cache = {"XDG_CACHE_HOME": box / "cache"}
    report = box.run(STAGES, *options, "--fuse", 2, "--out", "dose=raced.npy", "--json", env=cache).json
    assert report["races"] == 1 and report["steps"] == 14
    assert_same_bits(np.load(box / "raced.npy"), box.fields(STAGES, "dose", *options, "--fuse", 1)[0])


@pytest.mark.large
def test_fused_steps_race_a_merged_pass_on_a_cpu(box):
    spec = (ROOT / "bench/workloads/elastic.stencil").read_text()
    options = ("--backend", "omp", "--threads", 2, "--grid", "64x128x128", "--set", "steps=41")
    options += ("--set", "source=[1900, 1900, 1000]")
    env = {"XDG_CACHE_HOME": box / "cache", "STENCILC_CPU_CACHES": "2048,32768"}
    loop = run_loop(box.stencilc("explain", box.spec(spec), *options, "--json", env=env).json)
    assert loop["summary"].endswith("a race against single steps") and len(loop["rivals"]) == 1
    report = box.run(spec, *options, "--out", "v=raced.npy", "--json", env=env).json
    assert report["races"] == 2 and report["steps"] == 41
    assert_same_bits(np.load(box / "raced.npy"), box.fields(spec, "v", *options, "--fuse", 1)[0])


@pytest.mark.large
def test_a_verdict_in_the_cache_spares_the_race(box):
    """A race that was close is run again."""
    options = ("--backend", "omp", "--grid", "1024x1024", "--set", "steps=14", "--fuse", 2, "--json")
    cache = {"XDG_CACHE_HOME": box / "cache"}
    races = []
    while len(races) < 20 and 0 not in races:
        races.append(box.run(STAGES, *options, env=cache).json["races"])
    assert races[0] == 1 and races[-1] == 0 and len(list((box / "cache").rglob("*.race"))) == 1


def test_explain_sets_a_step_against_its_ideal(box):
    loop = run_loop(explain(box, STAGES, "--backend", "omp"))
    assert (loop["passes"], loop["small_launches"], loop["ideal_bytes_per_cell"]) == (6, 1, 16)
    assert loop["bytes_per_cell"] == 12 + 20 + 20 + 16 + 12 + 4
    assert "the fields that last need 16" in box.stencilc("explain", "test.stencil").stdout


# ---- Gathers

RECEIVERS = """
    const count = 40
    param t = 0, drift = 0
    grid 20, 12 extent 10, 6 periodic Y
    field u(2) = [2 * x + 1, cos(pi * y / 3)]
    fn place(r) = [10 * r / (count - 1), 5.3 + 0.01 * r + drift * t]
    run {
      repeat 4 {
        u += [1, 0]
        t += 1
        record "heard.npy" heard = [sample(u - [t, 0], place(r)) for r in range(count)]
      }
    }
"""


@pytest.mark.gpu
@pytest.mark.parametrize("drift", [0, 0.37])
def test_receivers_are_one_launch(box, backend, drift):
    """They cross the periodic seam, and the first and last lie on faces."""
    report = box.run(RECEIVERS, *backend.options, "--set", f"drift={drift}", "--json").json
    assert report["launches"] == 1 + 4 * 2
    heard = np.load(box / "heard.npy").reshape(4, 40, 2)
    r, t, centres = np.arange(40), np.arange(1, 5)[:, None], (np.arange(12) + 0.5) / 2
    assert np.allclose(heard[..., 0], 2 * np.clip(10 * r / 39, 0.25, 9.75) + 1, rtol=0, atol=1e-12)
    wave = np.interp(5.3 + 0.01 * r + drift * t, centres, np.cos(np.pi * centres / 3), period=6)
    assert np.allclose(heard[..., 1], wave, rtol=0, atol=1e-12)


@pytest.mark.gpu
def test_verify_compares_a_gather(box):
    box.verify_everywhere(RECEIVERS, "--set", "drift=0.37")


def test_the_code_does_not_grow_with_the_receivers(box):
    def code(count):
        options = ("--dump", "print", "--backend", "cuda", "--set", f"count={count}")
        return box.stencilc("explain", box.spec(RECEIVERS), *options).stdout

    assert code(10) == code(5000)


def test_a_point_may_come_from_a_reduction(box):
    spec = 'grid 8\nfield u = x\nrun { print "{sample(u, [mean(u)])} {sample(u - sample(u, [2]), [5])}" }'
    assert box.run(spec).stdout == "4 3\n"


# ---- What CUDA's compiler is told


def cuda_source(box, name):
    box.stencilc("gen", ROOT / f"bench/workloads/{name}.stencil", "--backend", "cuda", "-o", "out")
    return (box / "out" / f"{name}.cu").read_text()


def test_a_collision_asks_for_all_its_loads_before_it_divides(box):
    ptx = nvrtc.compile_to_ptx(cuda_source(box, "droplets"))
    kernel = next(entry for entry in ptx.split(".entry ")[1:] if entry.split("(")[0].endswith("_set_f"))
    assert kernel.rindex("ld.global") < kernel.index("rcp.rn")


def test_a_heavy_stencil_takes_two_cells_a_thread_and_races_one(box):
    report = box.stencilc(
        "explain", ROOT / "bench/workloads/flood.stencil", "--backend", "cuda", "--json"
    ).json
    own = next(kernel["summary"] for kernel in report["kernels"] if kernel["name"] == "set_U")
    rival = next(rival["summary"] for rival in run_loop(report)["rivals"] if rival["kernels"] == "set_U")
    assert "of 2x1 cells" in own and "of 1x1 cells" in rival


def test_a_kernel_with_walls_has_a_rival_with_fewer_registers(box):
    assert re.search(r"__launch_bounds__\(128, 6\)\s+\w+_step_and_set_summed", cuda_source(box, "wing"))


def test_a_packed_collision_has_a_rival_of_which_two_groups_fit(box):
    """A costly rule along x keeps it from partial sums."""
    spec = (ROOT / "specs/cad_drag.stencil").read_text().replace('"data/', f'"{ROOT}/specs/data/')
    spec = spec.replace("faces: equilibrium", "right: outflow(L, f); faces: equilibrium")
    box.stencilc("gen", box.spec(spec), "--backend", "cuda", "-o", "out")
    assert re.search(r"__launch_bounds__\(\d+, 2\)\s+\w+_step", (box / "out/test.cu").read_text())


# ---- What must go on working


def test_one_copy_writes_a_formula_that_could_be_split(box):
    spec = """
        grid 64, 64 periodic X, Y
        field u = 1 + random(1)
        let F = exp(sin(u + u[1, 0])) / sqrt(1 + u^2)
        run { repeat 2 { u = (u[0, 1] + u[0, -1]) / 2; write "g.npy" g = F - F[-1, 0] } }
    """
    for copies in (1, 2):
        box.run(spec, "--backend", "omp", "--copies", copies, "-o", copies)
    assert_same_bits(np.load(box / "1/g.npy"), np.load(box / "2/g.npy"))


def test_a_checkpoint_does_not_mind_what_a_dead_field_holds(box):
    spec = """
        grid 8
        field u = ix
        run { repeat 2 {
          field s like u
          repeat 2 { u += 1; print "." }
          s = 1 / (u - 4)
          print "{total(s, where = isfinite(s))}"
        } }
    """
    saving = ("--checkpoint", "saved", "--checkpoint-every", "1e-9")
    assert box.run(spec, "--backend", "ref", *saving).stdout == box.run(spec, "--backend", "ref").stdout


def test_a_dead_store_still_checks_its_index(box):
    spec = "grid 8\nconst table = [1, 2]\nparam k = 5\nfield a\nrun { a = table(k); a = 1 }"
    assert "the index is 5" in box.run(spec, status=1).stderr


@pytest.mark.parametrize(
    "step",
    [
        "u, old = 2 * u - old + laplace(u) / 9, u; APART; u, old = u * 0.9, old * 0.9",
        "u = laplace(u); APART; old = laplace(old) + u",
    ],
    ids=["rename", "two shifts"],
)
def test_a_joint_takes_no_more_memory(box, step):
    spec = f"use fd\ngrid 64, 64 periodic X, Y\nfield u = random(1), old\nrun {{ repeat 2 {{ {step} }} }}"
    joined, apart = (
        explain(box, spec.replace("APART;", between), "--backend", "ref") for between in ("", 'print ".";')
    )
    assert joined["memory_bytes"] == apart["memory_bytes"]


@pytest.mark.parametrize(("components", "joins"), [(10, True), (30, False)])
def test_a_joint_stays_within_any_device_s_parameters(box, components, joins):
    fields = ", ".join(f"{name}({components})" for name in "uvw")
    spec = f"grid 8\nfield {fields}\nrun {{ repeat 2 {{ v += u; w += v }} }}"
    assert ("set_v_and_set_w" in kernel_names(explain(box, spec))) == joins


@pytest.mark.parametrize(
    "rest", ["a = a[0, 1] * 0.619", "b = b[1, 0] + a; a = a[0, 1] / 3 where iy == 2; b += a"]
)
def test_a_merged_pass_keeps_a_box_with_its_copy_back(box, rest):
    spec = f"""
        grid 9, 8 periodic X, Y
        field a = random(1), b = random(2)
        run {{
          repeat 3 {{ a = a[0, 1] / 3 where ix == 1; {rest}; print "{{total(a * x + b * y):.17g}}" }}
        }}
    """
    merged = box.run(spec, "--backend", "omp", "--threads", 2, "--fuse", 2, "--schedule", "shared")
    assert merged.stdout == box.run(spec, "--backend", "ref").stdout
