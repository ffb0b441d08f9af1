"""One run of the experiments: how hard it tries, what it shares, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ..search.sweep import sweep
from .models import Models, seeded


@dataclass(frozen=True)
class Effort:
    """Upper bounds on the work. `FULL` cuts nothing from the papers' protocols."""

    max_seeds: int
    n_trials: int  # for each model's search
    n_starts: int  # of the closed loop, for a valid time
    max_samples: int


FULL = Effort(max_seeds=20, n_trials=40, n_starts=20, max_samples=100_000)
QUICK = Effort(max_seeds=2, n_trials=5, n_starts=4, max_samples=6000)


@dataclass(eq=False)
class Study:
    """What every experiment is given."""

    effort: Effort
    engine: str = "fused"
    prices: pd.DataFrame | None = None
    _shared: dict[Any, Any] = field(default_factory=dict)

    def shared[Shared](self, function: Callable[..., Shared], *arguments: Any) -> Shared:
        """``function(self, *arguments)``, computed once for all the figures that need it."""
        if (key := (function, *arguments)) not in self._shared:
            self._shared[key] = function(self, *arguments)
        return self._shared[key]

    def sweep(
        self,
        function: Callable[[Any, int], Any],
        models: Models,
        n_seeds: int,
        readouts: Any = None,
    ) -> pd.DataFrame:
        """A `sweep` of ``function(model, seed)``, with each model drawn anew for each seed.

        No run may fail, since means over the survivors would flatter a model.
        """
        engine, n_seeds = self.engine, min(n_seeds, self.effort.max_seeds)

        def run(model: str, seed: int) -> Any:
            return function(seeded(models[model], seed, engine), seed)

        table = sweep(run, {"model": list(models)}, seeds=n_seeds, readouts=readouts)
        if len(errors := table.pop("error").dropna()):
            raise RuntimeError(f"{len(errors)} runs failed. The first: {errors.iloc[0]}")
        return table


@dataclass(frozen=True, eq=False)
class Result:
    """A figure, the table behind it, a few lines of text, and the models that were tuned for it."""

    figure: Figure
    table: pd.DataFrame
    summary: str
    models: Models = field(default_factory=dict)


def summarised(table: pd.DataFrame, by: Sequence[str], scores: Sequence[str]) -> str:
    """Each group's mean and standard deviation over the seeds, as a table of text."""

    def spread(values: pd.Series) -> str:
        return f"{values.mean():.3g}" + (f" +- {values.std():.2g}" if len(values) > 1 else "")

    return table.groupby(list(by), sort=False)[list(scores)].agg(spread).to_string()


def joined(**panels: pd.DataFrame) -> pd.DataFrame:
    """Several tables as one, whose first column says which each row is from."""
    return pd.concat(panels, names=["part"]).reset_index("part").reset_index(drop=True)
