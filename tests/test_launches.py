"""Reductions that stay on the device, and launches that go as graphs, change nothing that a run gives."""

import pytest

# Values wait in variables and for rows of two files; are overwritten, accumulated and printed while they
# wait; and feed a kernel, a branch and a count. `t` changes between a row's turn and its writing.
WATCHED = """
    grid 300 periodic X
    param t = 0
    field u : f32
    proc step(gain) { u = (u[1] + u[-1]) / 2 + gain * sin(t + ix) }
    proc weigh(sum) { sum = total(u, where = ix < 1000 * (t - 0.5)) }
    run {
      var spent = 0, mass = 0, gain = 1
      for n in 1..700 {
        step(gain)
        t += 0.01
        weigh(mass)
        spent += t * mass
        record "mass.csv" t, mass, spent
        mass = n
        record "plain.npy" n, mass
        if n % 97 == 0 { gain = 1 / (1 + abs(spent)); print "{spent:.17g}" }
        if n % 211 == 0 { if spent > 0 { t += 1 } }
      }
      expect spent == 0, "{spent:.17g}"
    }
"""


@pytest.mark.gpu
def test_values_that_wait_come_out_as_on_ref(box, backend):
    results = {}
    for name in ("ref", backend.name):
        result = box.run(WATCHED, "--json", "--backend", name, "-o", name, "--out", "u=u.npy", status=1).json
        files = [(box / name / file).read_bytes() for file in ("mass.csv", "plain.npy", "u.npy")]
        results[name] = (result["printed"], result["error"], *files)
    assert len(results["ref"][0]) == 7 and results["ref"][2].count(b"\n") == 701
    assert results[backend.name] == results["ref"]
