"""Standard series for trying and scoring models.

Time is the first axis, values are unscaled, and a longer series starts with the shorter one.
"""

from .chaos import logistic_map, lorenz, mackey_glass
from .observed import hippocampus, sunspots
from .tasks import narma, pulses

__all__ = ["hippocampus", "logistic_map", "lorenz", "mackey_glass", "narma", "pulses", "sunspots"]
