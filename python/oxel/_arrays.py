"""What the native module needs from NumPy, CuPy and PyTorch.

Results are allocated by the caller's library, on its current stream, so its own rules for memory
and ordering apply to them. CuPy and PyTorch are never imported here: an array shows that its
library already is.
"""

import sys
from bisect import bisect
from collections import deque
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np

_DLPACK_CPU = 1
_DLPACK_DEFAULT_STREAM = 1
_MOST_AXES = 32
"""What the native module can view of a NumPy array."""


def is_lazy(array: Any) -> bool:
    """Whether `array` is one of Dask's collections."""
    return hasattr(array, "__dask_graph__")


def plain_values(name: str, array: Any) -> Any:
    """`array` for NumPy to convert, unless that would give a palette's indices or lose a mask."""
    if is_lazy(array):
        array = array.compute()
    # Importing either takes longer than a small call.
    masked, pillow = sys.modules.get("numpy.ma"), sys.modules.get("PIL.Image")
    if masked and masked.isMaskedArray(array) and masked.is_masked(array):
        raise ValueError(f"`{name}` has masked values; give them one with `.filled(value)`")
    if pillow and isinstance(array, pillow.Image) and array.mode in ("P", "PA"):
        raise ValueError(f'`{name}` holds indices into a palette; use `.convert("RGB")`')
    if isinstance(array, list | tuple | deque) and array and not np.isscalar(array[0]):
        return [plain_values(name, part) for part in array]
    return array


class _NumPy:
    """Also serves lists, Pillow images and whatever else NumPy can convert.

    The other libraries' classes have the same methods.
    """

    def export(self, name: str, array: Any) -> Any:
        """A plain NumPy array, or a DLPack capsule and the stream on which its data is ready."""
        if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] != _DLPACK_CPU:
            raise TypeError(
                f"`{name}` is a {type(array).__name__} on an accelerator, but must be a NumPy, "
                "CuPy or PyTorch array; `cupy.from_dlpack` converts it without a copy"
            )
        array = self.to_numpy(name, array)
        return array.astype(_readable(name, array.dtype), copy=not array.flags.aligned)

    def stand_in(self, name: str, array: Any) -> Any:
        """`array` if the native module can write to it, and else a copy to fill in its place."""
        if not isinstance(array, np.ndarray):
            kinds = "a NumPy, CuPy or PyTorch array"
            raise TypeError(f"`{name}` is a {type(array).__name__}, but must be {kinds}")
        dtype = _writable(name, array.dtype)
        is_direct = dtype == array.dtype and array.flags.aligned
        return array if is_direct else array.astype(dtype)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int | None]:
        """A new dense array in the place of `like`, with its address unless it is NumPy's."""
        return np.empty(shape, dtype), None

    def from_numpy(self, like: Any, values: Any) -> Any:
        """`values` as an array of this library, on the device of `like`."""
        return values

    def to_numpy(self, name: str, array: Any) -> Any:
        if isinstance(array, str | PathLike):
            raise TypeError(f"`{name}` is a path or a text, but must be an array; read it first")
        return np.asarray(plain_values(name, array))

    def is_private(self, array: Any) -> bool:
        while isinstance(array, np.ndarray) and not array.flags.owndata:
            array = array.base
        return isinstance(array, np.ndarray | bytes | bytearray)


class _CuPy:
    def __init__(self, cupy: Any) -> None:
        self.cupy = cupy
        self.current_device = cupy.cuda.runtime.getDevice
        self.current_stream = cupy.cuda.get_current_stream

    def export(self, name: str, array: Any) -> Any:
        if array.data.device_id != self.current_device():
            with array.device:
                return self.export(name, array)
        if array.dtype.kind not in "uif":
            array = array.astype(_readable(name, array.dtype))
        stream = self.current_stream().ptr
        return array.__dlpack__(stream=stream or _DLPACK_DEFAULT_STREAM), stream

    def stand_in(self, name: str, array: Any) -> Any:
        return array.astype(_writable(name, array.dtype), copy=False)

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int | None]:
        if like.data.device_id != self.current_device():
            with like.device:
                return self.empty(like, shape, dtype)
        array = self.cupy.ndarray(shape, dtype)
        return array, array.data.ptr

    def from_numpy(self, like: Any, values: Any) -> Any:
        with like.device:
            return self.cupy.asarray(values)

    def to_numpy(self, name: str, array: Any) -> Any:
        return array.get()

    def is_private(self, array: Any) -> bool:
        return True


class _PyTorch:
    def __init__(self, torch: Any) -> None:
        self.torch = torch
        self.to_dlpack = torch.utils.dlpack.to_dlpack

    def export(self, name: str, tensor: Any) -> Any:
        torch, dtype = self.torch, tensor.dtype
        if dtype.is_complex:
            raise TypeError(f"`{name}` holds {dtype}, but must hold real numbers")
        if tensor.requires_grad or tensor.is_neg():
            tensor = tensor.detach().resolve_neg()
        if dtype is torch.bool:
            tensor = tensor.float()
        # As Triton asks for it. `torch.cuda.current_stream` takes as long as a launch.
        stream = torch._C._cuda_getCurrentRawStream(tensor.get_device()) if tensor.is_cuda else 0
        return self.to_dlpack(tensor), stream

    def stand_in(self, name: str, tensor: Any) -> Any:
        torch = self.torch
        if tensor.requires_grad:
            raise ValueError(f"`{name}` requires a gradient, which oxel does not compute")
        is_direct = tensor.dtype not in (torch.bool, torch.float16, torch.bfloat16)
        return tensor if is_direct else tensor.float()

    def empty(self, like: Any, shape: tuple[int, ...], dtype: str) -> tuple[Any, int | None]:
        try:
            # PyTorch parses loose sides more quickly than a tuple.
            tensor = like.new_empty(*shape or [()], dtype=getattr(self.torch, dtype))
        except self.torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return tensor, tensor.data_ptr()

    def from_numpy(self, like: Any, values: Any) -> Any:
        return self.torch.as_tensor(values, device=like.device)

    def to_numpy(self, name: str, tensor: Any) -> Any:
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)

    def is_private(self, tensor: Any) -> bool:
        storage = tensor.untyped_storage()
        return bool(storage.resizable() and not storage.is_shared())


def _readable(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest type that the native module reads."""
    if dtype.kind not in "buif":
        raise TypeError(f"`{name}` holds {dtype}, but must hold real numbers")
    if dtype.kind == "b" or dtype.itemsize > 8:
        return np.dtype(np.float32)
    return dtype.newbyteorder("=")


def _writable(name: str, dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The nearest type that the native module writes."""
    readable = _readable(name, dtype)
    return np.dtype(np.float32) if readable == np.float16 else readable


@lru_cache
def library(kind: type) -> _NumPy | _CuPy | _PyTorch:
    """The ways of the library whose arrays are of this `kind`."""
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if issubclass(kind, getattr(cupy, "ndarray", ())):
        return _CuPy(cupy)
    if issubclass(kind, getattr(torch, "Tensor", ())):
        return _PyTorch(torch)
    return _NumPy()


def _library_of(array: object) -> _NumPy | _CuPy | _PyTorch:
    kind: type = type(array)
    return library(kind)


def copy_back(array: Any, filled: Any) -> None:
    """Copies its filled stand-in to `array`. Booleans round, as integers do."""
    array[...] = filled >= 0.5 if "bool" in str(array.dtype) else filled


def to_float64(name: str, array: Any) -> Any:
    """A copy of `array` as NumPy's float64."""
    values = _library_of(array).to_numpy(name, array)
    _readable(name, values.dtype)
    if values.ndim > _MOST_AXES:
        raise ValueError(f"`{name}` has {values.ndim} axes, but may have at most {_MOST_AXES}")
    return values.astype(np.float64)


def empty_like(array: Any) -> Any:
    """A new array of the kind, shape and type of `array`, on its device."""
    dtype = str(array.dtype).removeprefix("torch.")
    return _library_of(array).empty(array, tuple(array.shape), dtype)[0]


def offsets_in_one_file(arrays: list[tuple[Any, int]]) -> list[int] | None:
    """Where host arrays start in the file that they all map, if any. Each comes with its address.

    Only the kernel knows: a map may come from any library, and a file has many names or none.
    Asking it takes up to a millisecond.
    """
    if sys.platform != "linux" or any(_library_of(a).is_private(a) for a, _ in arrays):
        return None
    with open("/proc/self/maps", "rb") as maps:
        lines = maps.readlines()

    def start(line: bytes) -> int:
        return int(line.partition(b"-")[0], 16)

    files, offsets = set(), []
    for _, address in arrays:
        line = lines[bisect(lines, address, key=start) - 1]
        offset, device, inode = line.split()[2:5]
        files.add((device, inode))
        offsets.append(int(offset, 16) + address - start(line))
    return offsets if len(files) == 1 and int(inode) else None


@lru_cache
def _is_bool_or_half(dtype: Any) -> bool:
    return any(word in str(getattr(dtype, "name", dtype)) for word in ("bool", "float"))


def require_exact(name: str, array: Any) -> None:
    """Fails if the elements of `array` would not keep their type."""
    dtype: Any = getattr(array, "dtype", None)
    if isinstance(_library_of(array), _NumPy) and not isinstance(dtype, np.dtype):
        dtype = np.asarray(array).dtype
    if dtype.itemsize > 8 or (dtype.itemsize <= 2 and _is_bool_or_half(dtype)):
        raise TypeError(f"`{name}` holds {dtype}, but must hold integers, float32 or float64")
