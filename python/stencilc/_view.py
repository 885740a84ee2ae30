"""A field's own memory, for NumPy, CuPy and PyTorch."""

from typing import Any

from ._library import DTYPES, RawView


class View:
    """One component of a field, without a copy.

    On `cuda`, give it to `cupy.asarray` or `torch.as_tensor`; on `omp` and `ref`, to `numpy.asarray`.
    Kernels swap buffers, so take a new view after running any.
    """

    def __init__(self, raw: RawView, on_cuda: bool, owner: object) -> None:
        self.dtype = DTYPES[raw.type]
        self.shape: tuple[int, ...] = tuple(raw.extent[: raw.rank])
        self.bias: float = raw.bias  # a lattice's weight, which is not stored
        self._on_cuda, self._owner = on_cuda, owner
        self._interface = {
            "version": 3,
            "shape": self.shape,
            "strides": tuple(stride * self.dtype.itemsize for stride in raw.stride[: raw.rank]),
            "typestr": self.dtype.str,
            "data": (raw.data, False),
        }

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._on_cuda:
            raise AttributeError("this view is of the CPU's memory")
        return self._interface

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if self._on_cuda:  # NumPy would pass over an AttributeError, and wrap the view in an object array
            raise TypeError("this view is of a GPU's memory; simulation[name] copies a field to NumPy")
        return self._interface
