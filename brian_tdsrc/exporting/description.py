"""All that an export needs to know of a fitted estimator, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..arrays import FloatArray
from ..pipeline.alarms import AlarmRule, Drift
from ..pipeline.decoding import Decoding
from ..pipeline.fitted import Pipeline


@dataclass(frozen=True, eq=False, kw_only=True)
class Description:
    """A model is a `pipeline`, or a `decoding` with an optional `reservoir`, or has `members`."""

    kind: Literal["Forecaster", "Regressor", "Classifier", "Decoder", "AnomalyDetector"]
    n_inputs: int  # channels, or the units that send spikes
    n_outputs: int
    names: Sequence[Any] = ()  # of the inputs
    takes_spikes: bool = False
    washout: int = 0
    history: FloatArray | None = None

    pipeline: Pipeline | None = None
    classes: Sequence[Any] = ()
    pooling: str | int = "mean"
    spike_step: float | None = None  # at which spikes become the pipeline's samples
    rule: AlarmRule | None = None
    drift: Drift | None = None

    decoding: Decoding | None = None
    reservoir: Any = None

    members: Sequence[Description] = ()

    @property
    def needs_length(self) -> bool:
        """Whether a trial is divided into segments, so that its length must be known at once."""
        return any(not isinstance(model.pooling, str) for model in self.members or [self])

    @property
    def too_short(self) -> int:
        """A forecast needs more samples than this before it."""
        pipelines = [model.pipeline for model in self.members or [self]]
        return max(min(part.reach, part.washout) for part in pipelines if part is not None)

    def write_history(self, folder: Path) -> None:
        """Write the training series, if there is one, for the program to continue."""
        if self.history is not None:
            np.savetxt(folder / "history.csv", self.history, fmt="%.16e", delimiter=",")
