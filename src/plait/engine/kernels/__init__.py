"""Faster CPU forms of dropout and of the matrix product. The mathematics is the same."""

from plait.engine.kernels.layouts import forget_layouts, keeping_layouts
from plait.engine.kernels.masks import boost, dropout, survivors
from plait.engine.kernels.products import linear, ready_size

__all__ = ["boost", "dropout", "forget_layouts", "keeping_layouts", "linear", "ready_size", "survivors"]
