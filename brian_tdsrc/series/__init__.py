"""One timed, labelled series, made at the edge from NumPy, lists, pandas, Neo or pynapple."""

from .comparing import read_for_comparison
from .series import Layout, Series
from .steps import Step, StepError, describe_step, find_step, following_times, same_step

__all__ = [
    "Layout",
    "Series",
    "Step",
    "StepError",
    "describe_step",
    "find_step",
    "following_times",
    "read_for_comparison",
    "same_step",
]
