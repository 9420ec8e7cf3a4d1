"""Dask's modules, or an error that says how to install them."""

from importlib import import_module
from typing import Any

try:
    # Dask's functions have no annotations.
    da: Any = import_module("dask.array")
    dask: Any = import_module("dask")
    graphs: Any = import_module("dask.graph_manipulation")
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("oxel.dask needs Dask: pip install 'oxel[dask]'") from error
