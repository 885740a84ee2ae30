"""A field's own memory, for NumPy, CuPy and PyTorch."""

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from ._library import DTYPES, RawView

DLPACK_CPU, DLPACK_CUDA = 1, 2
# A capsule's name says which of DLPack's two structs it holds, and so where in it the device is written.
DLPACK_DEVICE_OFFSETS = {b"dltensor": 8, b"dltensor_versioned": 40}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View:
    """One component of a field, without a copy.

    On `cuda`, give it to `cupy.asarray` or `torch.as_tensor`; on `omp` and `ref`, to `numpy.asarray`.
    Any library's `from_dlpack` takes either kind.
    Kernels swap buffers, so take a new view after running any.
    """

    def __init__(self, raw: RawView, gpu: int | None, owner: object) -> None:
        self.dtype = DTYPES[raw.type]
        self.shape: tuple[int, ...] = tuple(raw.extent[: raw.rank])
        self.bias: float = raw.bias  # a lattice's weight, which is not stored
        self._gpu, self._owner = gpu, owner
        self._interface = {
            "version": 3,
            "shape": self.shape,
            "strides": tuple(stride * self.dtype.itemsize for stride in raw.stride[: raw.rank]),
            "typestr": self.dtype.str,
            "data": (raw.data, False),
        }

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self._gpu is None:
            raise AttributeError("this view is of the CPU's memory")
        return self._interface

    @property
    def __array_interface__(self) -> dict[str, Any]:
        if (
            self._gpu is not None
        ):  # NumPy would pass over an AttributeError, and wrap the view in an object array
            raise TypeError("this view is of a GPU's memory; simulation[name] copies a field to NumPy")
        return self._interface

    def __dlpack_device__(self) -> tuple[int, int]:
        return (DLPACK_CPU, 0) if self._gpu is None else (DLPACK_CUDA, self._gpu)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """No stream has to wait, since each call of a simulation returns once its device has finished."""
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError("a view stays on its device; simulation[name] copies a field to NumPy")
        if copy and self._gpu is not None:
            raise BufferError("a view of a GPU's memory makes no copy; take it as it is, and copy that")
        # NumPy describes the memory without touching it, and keeps the owner until the taker lets go.
        array = np.asarray(SimpleNamespace(__array_interface__=self._interface, owner=self._owner))
        versions: dict[str, Any] = {} if max_version is None else {"max_version": max_version}
        capsule = (array.copy() if copy else array).__dlpack__(**versions)
        name = _capsule_name(capsule)
        device = (ctypes.c_int32 * 2).from_address(
            _capsule_pointer(capsule, name) + DLPACK_DEVICE_OFFSETS[name]
        )
        device[0], device[1] = self.__dlpack_device__()
        return capsule
