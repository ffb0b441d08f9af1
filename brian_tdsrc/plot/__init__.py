"""Figures. Each function draws on the axes it is given, or on new ones, and returns the figure."""

from .analysis import comparison, health, memory_capacity, mutual_information
from .series import forecast
from .spikes import raster
from .sweeps import sweep

__all__ = [
    "comparison",
    "forecast",
    "health",
    "memory_capacity",
    "mutual_information",
    "raster",
    "sweep",
]
