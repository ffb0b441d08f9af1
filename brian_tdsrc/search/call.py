"""One call of a sweep's function, as a worker runs it."""

import json
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from threadpoolctl import threadpool_limits

from ..parallel import using_cores

Keywords = dict[str, Any]
Outcomes = dict[int, str]  # by readout, as JSON: the rows of results, or one row {"error": text}


@dataclass(frozen=True)
class SweepCall:
    """One cell of the grid with one seed, and the readout settings that share its simulation."""

    run: int
    function: Callable[..., Any]
    settings: Keywords
    readouts: dict[int, Keywords]
    returns_scorer: bool
    setting_names: list[str]

    def execute(self) -> tuple[int, Outcomes]:
        """Return `run`, and an outcome for each readout."""
        # One thread leaves the other cores to the other workers, and fixes the order of sums.
        with using_cores(1), threadpool_limits(1, "openmp"), parallel_config(backend="sequential"):
            try:
                result = self.function(**deepcopy(self.settings))
                if self.returns_scorer and not callable(result):
                    raise TypeError("With readouts, function must return a function to score them.")
            except Exception as error:
                return self.run, dict.fromkeys(self.readouts, failure(error))
            scorer = result if self.returns_scorer else lambda: result
            return self.run, {i: self._score(scorer, each) for i, each in self.readouts.items()}

    def _score(self, scorer: Callable[..., Any], readout: Keywords) -> str:
        try:
            if (result := scorer(**deepcopy(readout))) is None:
                raise TypeError("The function returned None. Return a number or a dict.")
            rows = result if isinstance(result, list) and result else [result]
            rows = [row.to_dict() if isinstance(row, pd.Series) else row for row in rows]
            if not all(isinstance(row, Mapping) for row in rows):
                rows = [{"score": result}]
            for name in (*self.setting_names, "error"):
                if any(name in row for row in rows):
                    raise ValueError(f"The table already has a column {name!r}. Rename the result.")
            return json.dumps([dict(row) for row in rows], default=_to_json)
        except Exception as error:
            return failure(error)


def failure(error: Exception) -> str:
    """The outcome of a call that raised `error`."""
    return json.dumps([{"error": f"{type(error).__name__}: {error}"}])


def _to_json(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return np.asarray(value).tolist()
    raise TypeError(f"Results must be numbers, text or arrays, not {type(value).__name__}.")
