"""Stands in for `ccpi.filters` of the CCPi Regularisation Toolkit 24."""

from . import regularisers

__all__ = ["regularisers"]
