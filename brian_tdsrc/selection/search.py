"""The one scoring loop: try candidates side by side, keep the best, and remember them all."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..parallel import in_threads
from ..pipeline.settings import Settings


@dataclass(frozen=True)
class Scored:
    """Settings with their loss, lower being better, and with the errors that it was made from."""

    settings: Settings
    loss: float
    one_step_error: float = np.nan
    forecast_error: float = np.nan


class Search:
    """The candidates that have been tried, in order, each under the name of its choice."""

    def __init__(self) -> None:
        self.tried: list[tuple[str, Scored]] = []

    def best(
        self,
        choice: str,
        score: Callable[[Settings], Scored],
        candidates: Iterable[Settings],
        so_far: Scored | None = None,
    ) -> Scored:
        """The best of the `candidates` and of `so_far`. A tie goes to the earlier one."""
        known = [] if so_far is None else [so_far]
        new = [each for each in dict.fromkeys(candidates) if not so_far or each != so_far.settings]
        scored = in_threads(score, new)
        self.tried += [(choice, each) for each in scored]
        return min(known + scored, key=lambda each: each.loss)

    def table(self, chosen: Settings) -> pd.DataFrame:
        """A row for each candidate. Losses can be compared within a choice."""
        rows: list[dict[str, Any]] = [
            {"choice": choice, "chosen": False, **vars(scored), **asdict(scored.settings)}
            for choice, scored in self.tried
        ]
        for row in [row for row in rows if row["settings"] == chosen][-1:]:
            row["chosen"] = True
        scores = ["choice", "chosen", "loss", "one_step_error", "forecast_error"]
        return pd.DataFrame(rows, columns=[*scores, *asdict(chosen)])
