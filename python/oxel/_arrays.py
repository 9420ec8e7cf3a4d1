"""What the native module needs from NumPy, CuPy and PyTorch.

Results are allocated by the caller's library, on its current stream, so its own rules for memory
and ordering apply to them. CuPy and PyTorch are never imported here: an array shows that its
library already is.
"""

import sys
from typing import Any

import numpy as np

_DLPACK_CPU = 1
_DLPACK_DEFAULT_STREAM = 1


class _NumPy:
    """Also serves lists, Pillow images and whatever else NumPy can convert."""

    @staticmethod
    def export(name: str, array: Any) -> Any:
        if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] != _DLPACK_CPU:
            raise TypeError(
                f"`{name}` is a {type(array).__name__} on an accelerator, but must be a NumPy, "
                "CuPy or PyTorch array; `cupy.from_dlpack` converts it without a copy"
            )
        array = np.asarray(array)
        return array.astype(_readable(name, array.dtype), copy=not array.flags.aligned)

    @staticmethod
    def stand_in(name: str, array: Any) -> Any:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"`{name}` is a {type(array).__name__}, but must be an array")
        dtype = _writable(name, array.dtype)
        is_direct = dtype == array.dtype and array.flags.aligned
        return array if is_direct else array.astype(dtype)

    @staticmethod
    def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int) -> tuple[Any, Any]:
        array = np.empty(shape, dtype)
        return array, array

    @staticmethod
    def from_numpy(like: Any, values: Any) -> Any:
        return values

    @staticmethod
    def to_numpy(array: Any) -> Any:
        return np.asarray(array)


class _CuPy:
    @staticmethod
    def export(name: str, array: Any) -> Any:
        cuda = sys.modules["cupy"].cuda
        if array.device.id != cuda.runtime.getDevice():
            with array.device:
                return _CuPy.export(name, array)
        if array.dtype.kind not in "uif":
            array = array.astype(_readable(name, array.dtype))
        return _CuPy._capsule(array, cuda.get_current_stream().ptr)

    @staticmethod
    def _capsule(array: Any, stream: int) -> Any:
        return array.__dlpack__(stream=stream or _DLPACK_DEFAULT_STREAM), stream

    @staticmethod
    def stand_in(name: str, array: Any) -> Any:
        return array.astype(_writable(name, array.dtype), copy=False)

    @staticmethod
    def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int) -> tuple[Any, Any]:
        with like.device:
            array = sys.modules["cupy"].empty(shape, dtype)
            return array, _CuPy._capsule(array, stream)

    @staticmethod
    def from_numpy(like: Any, values: Any) -> Any:
        with like.device:
            return sys.modules["cupy"].asarray(values)

    @staticmethod
    def to_numpy(array: Any) -> Any:
        return array.get()


class _PyTorch:
    @staticmethod
    def export(name: str, tensor: Any) -> Any:
        torch = sys.modules["torch"]
        if tensor.dtype.is_complex:
            raise TypeError(f"`{name}` holds {tensor.dtype}, but must hold real numbers")
        if tensor.requires_grad or tensor.is_neg():
            tensor = tensor.detach().resolve_neg()
        if tensor.dtype == torch.bool:
            tensor = tensor.float()
        stream = torch.cuda.current_stream(tensor.get_device()).cuda_stream if tensor.is_cuda else 0
        return torch.utils.dlpack.to_dlpack(tensor), stream

    @staticmethod
    def stand_in(name: str, tensor: Any) -> Any:
        torch = sys.modules["torch"]
        if tensor.requires_grad:
            raise ValueError(f"`{name}` requires a gradient, which oxel does not compute")
        is_direct = tensor.dtype not in (torch.bool, torch.float16, torch.bfloat16)
        return tensor if is_direct else tensor.float()

    @staticmethod
    def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int) -> tuple[Any, Any]:
        torch = sys.modules["torch"]
        try:
            tensor = like.new_empty(shape, dtype=getattr(torch, dtype))
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return tensor, (torch.utils.dlpack.to_dlpack(tensor), stream)

    @staticmethod
    def from_numpy(like: Any, values: Any) -> Any:
        return sys.modules["torch"].as_tensor(values, device=like.device)

    @staticmethod
    def to_numpy(tensor: Any) -> Any:
        return (tensor.double() if tensor.is_floating_point() else tensor).numpy(force=True)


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


def _library(array: Any) -> type[_NumPy | _CuPy | _PyTorch]:
    if isinstance(array, getattr(sys.modules.get("cupy"), "ndarray", ())):
        return _CuPy
    if isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ())):
        return _PyTorch
    return _NumPy


def export(name: str, array: Any) -> Any:
    """A plain NumPy array, or a DLPack capsule and the stream on which its data is ready."""
    return _library(array).export(name, array)


def stand_in(name: str, array: Any) -> Any:
    """`array` if the native module can write to it, and else a copy to fill in its place."""
    return _library(array).stand_in(name, array)


def empty(like: Any, shape: tuple[int, ...], dtype: str, stream: int) -> tuple[Any, Any]:
    """A new array of the kind of `like`, which is on `stream`, and what `export` gives for it."""
    return _library(like).empty(like, shape, dtype, stream)


def from_numpy(like: Any, values: Any) -> Any:
    """`values` as an array of the kind of `like`, on its device."""
    return _library(like).from_numpy(like, values)


def to_float64(name: str, array: Any) -> Any:
    """A copy of `array` as NumPy's float64."""
    values = _library(array).to_numpy(array)
    _readable(name, values.dtype)
    return values.astype(np.float64)


def empty_like(array: Any) -> Any:
    """A new array of the kind, shape and type of `array`, on its device."""
    dtype = str(array.dtype).removeprefix("torch.")
    return empty(array, tuple(array.shape), dtype, 0)[0]


def offsets_in_one_file(arrays: list[tuple[Any, int]]) -> list[int] | None:
    """Where host arrays start in the file that they all map, if any. Each comes with its address.

    Only the kernel knows: a map may come from any library, and a file has many names or none.
    """
    if sys.platform != "linux" or any(_is_from_numpy(array) for array, _ in arrays):
        return None
    files, offsets = set(), {}
    with open("/proc/self/maps", "rb") as maps:
        for line in maps:
            span, _, offset, device, inode = line.split()[:5]
            start, end = (int(bound, 16) for bound in span.split(b"-"))
            for index, (_, address) in enumerate(arrays):
                if start <= address < end and int(inode):
                    files.add((device, inode))
                    offsets[index] = int(offset, 16) + address - start
    is_one_file = len(files) == 1 and len(offsets) == len(arrays)
    return [offsets[index] for index in sorted(offsets)] if is_one_file else None


def _is_from_numpy(array: Any) -> bool:
    """Whether NumPy allocated the memory of `array`."""
    while isinstance(array, np.ndarray) and not array.flags.owndata:
        array = array.base
    return isinstance(array, np.ndarray)


def require_exact(name: str, array: Any) -> None:
    """Fails if the elements of `array` would not keep their type."""
    dtype = np.asarray(array).dtype if _library(array) is _NumPy else array.dtype
    if dtype.itemsize > 8 or (dtype.itemsize == 1 and "bool" in str(dtype)):
        raise TypeError(f"`{name}` holds {dtype}, but must hold integers, float32 or float64")
