"""lbmpy, vectorised and with OpenMP: in place (the AA pattern), or in two arrays with streaming stores."""

import dataclasses
from typing import Any

import lbmpy
import numpy as np
import pystencils as ps
from lbmpy.advanced_streaming.utility import AccessPdfValues, get_timesteps, numeric_index, numeric_offsets

from bench.cases import Grid, Problem
from bench.peers.common import Array, Sample, Stepper, fill_with_copies
from bench.peers.with_pystencils import configuration, inner, untouched_array


def method_of(problem: Problem) -> Any:
    method = lbmpy.Method.CUMULANT if problem.collision == "cumulant" else lbmpy.Method.SRT
    return lbmpy.LBMConfig(
        stencil=lbmpy.LBStencil(problem.lattice),
        method=method,
        relaxation_rate=problem.OMEGA,
        compressible=True,
        zero_centered=True,
        continuous_equilibrium=problem.collision == "cumulant",
    )


class Lbmpy:
    def __init__(self, problem: Problem, grid: Grid, sample: Sample, rule: Any, pattern: str) -> None:
        self.problem, self.grid, self.sample = problem, grid, sample
        self.arrays: dict[str, Array] = {}
        self.in_place = pattern != "pull"
        stencil = rule.method.stencil
        source = ps.Field.create_from_numpy_array("src", self.new_array(), index_dimensions=1)
        optimisation = lbmpy.LBMOptimisation(symbolic_field=source)
        self.kernels = []
        for timestep in get_timesteps(pattern):
            method = dataclasses.replace(method_of(problem), streaming_pattern=pattern, timestep=timestep)
            config = configuration(problem, streams=not self.in_place)
            update = lbmpy.create_lb_update_rule(
                rule, lbm_config=method, lbm_optimisation=optimisation, config=config
            )
            config.ghost_layers = 1
            self.kernels.append(ps.create_kernel(update, config).compile())
        written = AccessPdfValues(stencil, pattern, get_timesteps(pattern)[-1], "out").accs
        self.places = [written[stencil.index(velocity)] for velocity in sample.velocities]

    def new_array(self) -> Array:
        return untouched_array(self.problem, self.grid, len(self.sample.weights))

    def population(self, q: int, grid: Grid) -> Array:
        """After its collision, less its weight."""
        place = self.places[q]
        component = self.arrays["src"][..., numeric_index(place)[0]]
        return inner(component, self.problem, grid, numeric_offsets(place))

    def load(self) -> None:
        self.arrays = {name: self.new_array() for name in (["src"] if self.in_place else ["src", "dst"])}
        self.advance(2)  # so that each thread is the first to touch its own pages
        for q, weight in enumerate(self.sample.weights):
            fill_with_copies(self.population(q, self.grid), self.sample.fields["f"][..., q] - weight)

    def advance(self, steps: int) -> None:
        arrays = self.arrays
        for step in range(steps):
            self.kernels[step % len(self.kernels)](**arrays)
            if not self.in_place:
                arrays["src"], arrays["dst"] = arrays["dst"], arrays["src"]

    def corner(self, cells: int) -> Array:
        grid = (cells,) * self.problem.dims
        return np.stack([self.population(q, grid) + w for q, w in enumerate(self.sample.weights)], axis=-1)

    def unload(self) -> None:
        self.arrays = {}


def variants(problem: Problem, grid: Grid, sample: Sample) -> dict[str, Stepper]:
    rule = lbmpy.create_lb_collision_rule(
        lbm_config=method_of(problem), lbm_optimisation=lbmpy.LBMOptimisation(cse_global=True)
    )
    return {
        "in place": Lbmpy(problem, grid, sample, rule, "aa"),
        "streaming stores": Lbmpy(problem, grid, sample, rule, "pull"),
    }
