from collections.abc import Callable
from typing import Any

__version__: str
BLOCK_ALIGNMENT: int
DIFFUSION4_WEIGHT: float
defaults: Any

class CudaError(RuntimeError):
    """The GPU or its driver failed, or is missing."""

def command(arguments: list[str]) -> int: ...
def gpu_count() -> int: ...
def release_memory() -> None: ...

# Every other name is an operation, which takes the `locals()` of the function that it serves.
def __getattr__(name: str) -> Callable[[dict[str, Any]], Any]: ...
