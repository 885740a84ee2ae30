"""Meshes as arrays of the shape (triangles, 3 corners, 3 coordinates), and the STL files that hold them."""

import numpy as np
from numpy.typing import ArrayLike


def quads(corners: ArrayLike) -> np.ndarray:
    """Two triangles for each (..., 4, 3) quadrilateral."""
    return np.reshape(corners, (-1, 4, 3))[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3)


def cuboid(low: ArrayLike, high: ArrayLike) -> np.ndarray:
    """Its faces come in pairs of triangles: low x, high x, low y and so on."""
    faces = []
    for axis in range(3):
        for side in (0, 1):
            square = [(side, 0, 0), (side, 1, 0), (side, 1, 1), (side, 0, 1)][:: 1 if side else -1]
            faces.append(np.roll(square, axis, axis=1))
    return np.where(quads(faces), np.array(high, float), np.array(low, float))


def torus(major: float, minor: float, around: int, across: int) -> np.ndarray:
    """A ring round the z axis, of 2 * around * across triangles."""
    u, v = np.meshgrid(np.linspace(0, 2 * np.pi, around + 1), np.linspace(0, 2 * np.pi, across + 1))
    reach = major + minor * np.cos(v)
    grid = np.stack([reach * np.cos(u), reach * np.sin(u), minor * np.sin(v)], axis=-1)
    return quads(np.stack([grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]], axis=2))


def binary_stl(mesh: np.ndarray, header: bytes = b"") -> bytes:
    records = np.zeros(len(mesh), [("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
    records["corners"] = mesh
    return header.ljust(80) + len(mesh).to_bytes(4, "little") + records.tobytes()


def ascii_stl(mesh: np.ndarray, name: str = "part") -> bytes:
    facet = " facet normal 0 0 0\n  outer loop\n" + "   vertex %e %e %e\n" * 3 + "  endloop\n endfacet\n"
    return f"solid {name}\n{facet * len(mesh) % tuple(mesh.ravel().tolist())}endsolid {name}\n".encode()
