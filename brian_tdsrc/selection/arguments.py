"""What an estimator's arguments mean: None is the reservoir's default, and "auto" is our choice."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..checks import MAX_FEATURES, within_limit
from ..pipeline.settings import Settings
from ..reservoirs.base import Reservoir
from ..reservoirs.suggestions import AUTO

Change = dict[str, Any]

FEATURE_BUDGET = 2000  # automatic choices keep the readout within this
_QUICK_BUDGET = 1300
_NEVER_AUTOMATIC = {"delays", "passthrough", "hold_outliers"}
_OF_LINEAR_PART = ("linear_lags", "correction", "season", "difference")


@dataclass(frozen=True)
class Request:
    """The settings that are given or implied, and the names of those that are left to choose."""

    given: Settings
    free: frozenset[str]
    n_features: int  # of the reservoir

    @classmethod
    def of(cls, arguments: Mapping[str, Any], reservoir: Reservoir) -> "Request":
        """Check the `arguments`. A setting that the estimator does not have is never chosen."""
        stated = {name: arguments.get(name) for name in asdict(Settings())}
        stated = {name: value for name, value in stated.items() if value is not None}
        wanted = {n: v for n, v in reservoir.suggestions.defaults.items() if n in arguments}
        implied = ["window_step"] * _is_auto((wanted | stated).get("window"))
        if _is_true((wanted | stated).get("passthrough")):
            implied += [*_OF_LINEAR_PART, "margin"]
        if "margin" in arguments and _is_auto(stated.get("alpha")):
            implied += ["training_noise", "margin"]
        wanted |= {name: AUTO for name in implied if name in arguments} | stated
        free = {name for name, value in wanted.items() if _is_auto(value)} - _NEVER_AUTOMATIC
        given = Settings(**{n: v for n, v in wanted.items() if n not in free}).checked()
        remedy = "Use fewer neurons, lags or powers."
        within_limit("readout features", given.n_features(reservoir), MAX_FEATURES, remedy)
        if not given.passthrough:
            free -= {"linear_lags", "season", "correction"}
            if given.linear_lags or given.season or given.correction != 1:
                raise ValueError(
                    "linear_lags, season and correction belong to the linear part, which this "
                    "model lacks. Leave them out, or pass passthrough=True."
                )
        if given.season and not given.linear_lags and "linear_lags" not in free:
            raise ValueError(
                "season needs a linear part. Leave linear_lags out, or make it 1 or more."
            )
        if given.delays is not None:
            free -= {"n_lags", "lag_step"}
        if len(given.readout_delays) == 1 and "n_lags" not in free:
            free -= {"lag_step", "lag_decay"}
        if given.window == 1 and "window" not in free:
            free -= {"window_step"}
        return cls(given, frozenset(free), reservoir.n_outputs)

    def changed(self, settings: Settings, change: Change, thorough: bool = False) -> Settings:
        """Apply the free part of `change`, with no more automatic lags or powers than is quick."""
        settings = self._with(settings, change)
        most_lags = FEATURE_BUDGET // self.n_features or 1
        settings = self._with(settings, {"n_lags": min(settings.n_lags, most_lags)})
        a_power = self.n_features * len(settings.readout_delays)
        budget = FEATURE_BUDGET if thorough or 2 * a_power > _QUICK_BUDGET else _QUICK_BUDGET
        idle: Change = {"powers": settings.powers[: budget // a_power or 1]}
        # What has no effect takes one value, so that equal models are tried once.
        if settings.window == 1:
            idle |= {"window_step": 1}
        if len(settings.readout_delays) == 1:
            idle |= {"lag_step": 1, "lag_decay": 1.0}
        return self._with(settings, idle)

    def _with(self, settings: Settings, change: Change) -> Settings:
        return replace(settings, **{name: change[name] for name in change if name in self.free})


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == AUTO


def _is_true(value: Any) -> bool:
    return not isinstance(value, str) and value in [True]
