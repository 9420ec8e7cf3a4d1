"""As much of CuPy's interface as oxel and its tests use, on the emulator's memory.

It lets the DLPack route be tested without a GPU. Emulated memory is host memory, so NumPy views it.
"""

import contextlib
import ctypes
import os
from types import SimpleNamespace

import numpy as np

_DLPACK_CUDA = 2
_driver = ctypes.CDLL(os.environ["OXEL_CUDA_DRIVER"])
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

cuda = SimpleNamespace(
    get_current_stream=lambda: SimpleNamespace(ptr=0),
    runtime=SimpleNamespace(getDevice=lambda: 0),
)


class _Device(contextlib.nullcontext):
    id = 0


class ndarray:
    device = _Device()

    def __init__(self, shape, dtype, view=None):
        view = _allocate(shape, dtype) if view is None else view
        self._memory, self.dtype, self.shape = view, view.dtype, view.shape
        self.data = SimpleNamespace(ptr=view.ctypes.data, device_id=0)

    @property
    def _view(self):
        _call("cuCtxSynchronize")
        return self._memory

    def __dlpack__(self, stream):
        capsule = self._view.__dlpack__()
        # The device's type follows the data pointer.
        device_type = _capsule_pointer(capsule, b"dltensor") + 8
        ctypes.c_int32.from_address(device_type).value = _DLPACK_CUDA
        return capsule

    def __len__(self):
        return len(self._view)

    def __getitem__(self, index):
        return ndarray(None, None, self._view[index])

    def __setitem__(self, index, other):
        self._view[index] = other._view

    def __ge__(self, number):
        return asarray(self._view >= number)

    @property
    def T(self):
        return ndarray(None, None, self._view.T)

    def astype(self, dtype, copy=True):
        return self if dtype == self.dtype and not copy else asarray(self._view.astype(dtype))

    def get(self):
        return self._view.copy()


def _call(name, *arguments):
    _driver.cuCtxPushCurrent_v2(None)
    status = getattr(_driver, name)(*arguments)
    _driver.cuCtxPopCurrent_v2(None)
    assert status == 0


def _allocate(shape, dtype):
    size, address = int(np.prod(shape)) * np.dtype(dtype).itemsize, ctypes.c_size_t()
    _call("cuMemAllocFromPoolAsync", ctypes.byref(address), ctypes.c_size_t(size), 0, 0)
    memory = (ctypes.c_char * size).from_address(address.value)
    return np.frombuffer(memory, dtype).reshape(shape)


def asarray(values):
    array = ndarray(values.shape, values.dtype)
    array._view[...] = values
    return array
