"""See why a model works or fails, and measure what a reservoir computes."""

from ..readout.information import average_mutual_information, first_minimum
from .checkup import health
from .dynamics import perturbation_growth, ranks
from .firing import firing_statistics
from .memory import memory_capacity, processing_capacity
from .report import HealthReport

__all__ = [
    "HealthReport",
    "average_mutual_information",
    "firing_statistics",
    "first_minimum",
    "health",
    "memory_capacity",
    "perturbation_growth",
    "processing_capacity",
    "ranks",
]
