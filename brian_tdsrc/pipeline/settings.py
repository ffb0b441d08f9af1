"""The settings around a reservoir, once every default and automatic choice is made."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..arrays import FloatArray, IntArray
from ..checks import MAX_FEATURES, number, one_of, whole_number
from ..readout.delay_readout import DelayReadout
from ..readout.stack import MAX_DELAY, check_powers, lag_delays, stack
from ..reservoirs.base import Reservoir
from ..reservoirs.target_rate import excerpt
from .limits import MARGIN
from .linear import MAX_LAGS, MAX_SEASON
from .pooling import checked_pooling


@dataclass(frozen=True)
class Settings:
    """The estimators' arguments of the same names, each with a definite value."""

    n_lags: int = 1
    lag_step: int = 1
    delays: tuple[int, ...] | None = None
    powers: tuple[int, ...] = (1,)
    lag_decay: float = 1.0
    window: int = 1
    window_step: int = 1
    passthrough: bool = False
    alpha: float = 1e-6
    training_noise: float = 0.0
    margin: float = MARGIN
    difference: bool = False
    hold_outliers: bool = False
    linear_lags: int = 0
    season: int = 0
    correction: float = 1.0

    pooling = cast(Any, "mean")  # no field here, since only `TrialSettings` can choose it

    def checked(self) -> Settings:
        """These settings as plain values, or an error that names the one that is wrong."""
        delays = lag_delays(self.n_lags, self.lag_step, self.delays)
        window = whole_number("window", self.window, high=MAX_FEATURES)
        switches: dict[str, Any] = {
            name: bool(one_of(name, getattr(self, name), [False, True]))
            for name in ("passthrough", "difference", "hold_outliers")
        }
        return replace(
            self,
            delays=None if self.delays is None else tuple(delays.tolist()),
            powers=tuple(check_powers(self.powers).tolist()),
            lag_decay=number("lag_decay", self.lag_decay, 0, 1, above=True),
            window_step=whole_number("window_step", self.window_step, high=MAX_DELAY // window),
            alpha=number("alpha", self.alpha, low=0),
            training_noise=number("training_noise", self.training_noise, low=0),
            margin=self.margin if self.margin == math.inf else number("margin", self.margin, low=0),
            linear_lags=whole_number("linear_lags", self.linear_lags, 0, MAX_LAGS),
            season=whole_number("season", self.season, 0, MAX_SEASON),
            correction=number("correction", self.correction, 0, 1),
            **switches,
        )

    @property
    def input_delays(self) -> IntArray:
        return np.arange(self.window) * self.window_step

    @property
    def readout_delays(self) -> IntArray:
        return lag_delays(self.n_lags, self.lag_step, self.delays)

    @property
    def n_parts(self) -> int:
        """How many parts of a trial a classifier weighs separately."""
        return 1 if isinstance(self.pooling, str) else self.pooling

    @property
    def reach(self) -> int:
        """How many samples back the readout looks, besides the reservoir's own memory."""
        return int(self.input_delays[-1] + self.readout_delays[-1])

    def n_features(self, reservoir: Reservoir) -> int:
        """How many stacked features the readout weighs, besides any input passed through."""
        return self.n_parts * len(self.readout_delays) * len(self.powers) * reservoir.n_outputs

    def drawn(self, reservoir: Reservoir, inputs: Sequence[FloatArray]) -> Reservoir:
        """A copy of `reservoir`, fitted to take this window of these scaled trials."""
        rows = np.zeros_like(inputs[0][:1]) if reservoir.target_rate is None else excerpt(inputs)
        return reservoir.drawn(stack(rows, self.input_delays), self.window)

    def readout(self, **more: Any) -> DelayReadout:
        """An unfitted readout with these settings."""
        names = ("n_lags", "lag_step", "delays", "powers", "lag_decay", "alpha")
        return DelayReadout(**{name: getattr(self, name) for name in names} | more)


@dataclass(frozen=True)
class TrialSettings(Settings):
    """The settings of a `Classifier`."""

    pooling: str | int = "mean"

    def checked(self) -> Settings:
        return Settings.checked(replace(self, pooling=checked_pooling(self.pooling)))
