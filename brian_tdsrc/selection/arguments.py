"""What an estimator's arguments mean: None is the reservoir's default, and "auto" is our choice."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..checks import MAX_FEATURES, within_limit
from ..pipeline.settings import Settings
from ..reservoirs.base import Reservoir
from ..reservoirs.suggestions import AUTO, is_auto

Change = dict[str, Any]

FEATURE_BUDGET = 2000  # automatic choices keep the readout within this
_QUICK_BUDGET = 1300
_NEVER_AUTOMATIC = {"delays", "passthrough"}
_OF_LINEAR_PART = {"linear_lags", "season", "correction"}


@dataclass(frozen=True)
class Request:
    """The settings that are given or implied, and the names of those that are left to choose."""

    given: Settings
    free: frozenset[str]
    n_features: int  # of the reservoir

    @classmethod
    def of(
        cls, arguments: Mapping[str, Any], reservoir: Reservoir, kind: type[Settings] = Settings
    ) -> Request:
        """Check the `arguments`. A setting that the estimator does not have is never chosen."""
        if arguments.get("learning") is not None:
            raise ValueError(
                "tune and shared_simulation try many readouts on one simulation, but a model that "
                "learns by FORCE drives its own. Use fit, and compare settings with sweep."
            )
        values = _with_defaults(arguments, reservoir, kind)
        free = {name for name, value in values.items() if is_auto(value)} - _NEVER_AUTOMATIC
        given = kind(**{name: values[name] for name in values.keys() - free}).checked()
        remedy = "Use fewer neurons, lags or powers."
        within_limit("readout features", given.n_features(reservoir), MAX_FEATURES, remedy)
        if not given.passthrough and (given.linear_lags or given.season or given.correction != 1):
            raise ValueError(
                "linear_lags, season and correction belong to the linear part, which this model "
                "lacks. Leave them out, or pass passthrough=True."
            )
        if given.season and not given.linear_lags and "linear_lags" not in free:
            raise ValueError("season needs a linear part. Leave linear_lags out, or raise it.")
        return cls(given, frozenset(free - _without_effect(given, free)), reservoir.n_outputs)

    def changed(self, settings: Settings, change: Change, thorough: bool = False) -> Settings:
        """Apply the free part of `change`, and drop free lags and powers that exceed the budget.

        Unless the search is `thorough`, a smaller budget holds, if that leaves two powers.
        """
        settings = self._with(settings, change)
        n_features = self.n_features * settings.n_parts
        most_lags = FEATURE_BUDGET // n_features or 1
        settings = self._with(settings, {"n_lags": min(settings.n_lags, most_lags)})
        a_power = n_features * len(settings.readout_delays)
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


def _with_defaults(
    arguments: Mapping[str, Any], reservoir: Reservoir, kind: type[Settings]
) -> dict[str, Any]:
    """The settings among `arguments`, with a default in place of each None that has one."""
    names = asdict(kind()).keys() & arguments.keys()
    values = dict(reservoir.suggestions.defaults)
    values |= {name: arguments[name] for name in names if arguments[name] is not None}
    automatic = {"window_step"} if is_auto(values.get("window")) else set()
    if _is_true(values.get("passthrough")):
        automatic |= {*_OF_LINEAR_PART, "difference", "hold_outliers", "margin"}
    if "margin" in names and is_auto(values.get("alpha")):  # only a closed loop has a margin
        automatic |= {"training_noise", "margin"}
    values = dict.fromkeys(automatic, AUTO) | values
    return {name: values[name] for name in names & values.keys()}


def _without_effect(given: Settings, free: set[str]) -> set[str]:
    """The settings that cannot matter, whatever is chosen for the `free` ones."""
    idle = set() if given.passthrough else set(_OF_LINEAR_PART)
    if given.delays is not None:
        idle |= {"n_lags", "lag_step"}
    if len(given.readout_delays) == 1 and "n_lags" not in free - idle:
        idle |= {"lag_step", "lag_decay"}
    if given.window == 1 and "window" not in free:
        idle |= {"window_step"}
    return idle


def _is_true(value: Any) -> bool:
    return not isinstance(value, str) and value in [True]
