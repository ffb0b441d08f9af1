"""Put input stages in front of a pipeline that was fitted on what they give."""

from dataclasses import dataclass, replace

import numpy as np

from ..arrays import FloatArray
from .fitted import Pipeline
from .preprocessing import InputState, Prepared, Preprocessing
from .stages import InputStages


@dataclass(frozen=True, eq=False, kw_only=True)
class StagedPreprocessing(Preprocessing):
    """The stages, and then the usual preprocessing.

    A row of its `levels` goes on with the stages' offsets and gains for the next sample.
    """

    stages: InputStages

    @property
    def level_width(self) -> int:
        return 3 * super().level_width

    def apply(self, raw: FloatArray, state: InputState | None = None) -> Prepared:
        values, frames, recent = self.stages.apply(raw, state.recent if state else ())
        scaled, levels, state = super().apply(values, state)
        return Prepared(scaled, np.hstack([levels, *frames]), state._replace(recent=recent))

    def apply_one(self, sample: FloatArray, state: InputState) -> Prepared:
        scaled, levels, state = self.apply(sample[None], state)
        return Prepared(scaled[0], levels[0], state)

    def estimates(self, outputs: FloatArray, levels: FloatArray) -> FloatArray:
        levels, offsets, gains = np.split(levels, 3, axis=-1)
        return offsets + gains * super().estimates(outputs, levels)

    def slopes(self, levels: FloatArray) -> FloatArray:
        return np.split(levels, 3, axis=-1)[2] * self.scaler.scale_

    def targets(self, truth: FloatArray, levels: FloatArray) -> FloatArray:
        levels, offsets, gains = np.split(levels, 3, axis=-1)
        return super().targets((truth - offsets) / gains, levels)

    def continued(self, forecast: FloatArray, state: InputState) -> FloatArray:
        return self.stages.continued(super().continued(forecast, state), state.recent)


def with_stages(pipeline: Pipeline, stages: InputStages, n_dropped: int = 0) -> Pipeline:
    """The pipeline that takes the samples from which `stages` made its training data."""
    if not stages.stages:
        return pipeline
    preprocessing = StagedPreprocessing(**vars(pipeline.preprocessing), stages=stages)
    return replace(pipeline, preprocessing=preprocessing, washout=pipeline.washout + n_dropped)


def stages_of(pipeline: Pipeline) -> InputStages:
    """Its input stages, which may be none."""
    part = pipeline.preprocessing
    return part.stages if isinstance(part, StagedPreprocessing) else InputStages((), np.empty(0))
