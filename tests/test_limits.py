"""A spec that asks too much is refused by name, within a gigabyte. `make measure-limits` gives the times."""

import re

import pytest
from harness import BUILD, STENCILC, execute
from limits import MOST_BYTES, TOO_MUCH, cumulants

# AddressSanitizer reserves terabytes of addresses.
WITHIN_A_GIGABYTE = () if BUILD.name == "sanitized" else ("prlimit", f"--as={MOST_BYTES}")


@pytest.mark.parametrize("name", TOO_MUCH)
def test_each_limit_is_named(box, name):
    box.write("table.csv", "1,2")
    result = execute(*WITHIN_A_GIGABYTE, STENCILC, "check", box.spec(TOO_MUCH[name]), cwd=box.path, status=2)
    assert re.search(r"the limit is|at most \d+|more than \d+ deep", result.stderr)


def test_ten_cumulants_in_one_kernel_are_within_the_limits(box):
    box.stencilc("check", box.spec(cumulants(10, together=True)))


def test_a_long_chain_of_scalars_needs_no_stack(box):
    spec = 'param p = 1\nrun { print "{sum(p for k in 1..100000)}" }'
    command = ("prlimit", "--stack=1000000", STENCILC, "run", box.spec(spec), "--backend", "ref")
    assert execute(*command, cwd=box.path).stdout == "100000\n"
