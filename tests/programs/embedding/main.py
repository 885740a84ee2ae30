"""On the Python package."""

import stencilc

plate = stencilc.Simulation("plate.stencil", backend="omp", grid=(21, 5))
plate.rate = 0.3
plate.advance(6)
plate.T.tofile("T.bin")
