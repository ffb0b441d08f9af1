"""Fit a pipeline by FORCE: its readout learns while the reservoir is fed its own output."""

import numpy as np

from ..arrays import FloatArray
from ..engines.simulation import Feedback, Lesson
from ..readout.force import Force, Learner, check_learning, check_updates
from ..readout.predictor import Predictor
from ..reservoirs.base import Reservoir
from .fitted import Pipeline, State
from .limits import extremes, widened
from .settings import Settings
from .task import Task
from .training import Fit, default_washout, input_range

_FAINT = 1e-3  # features below this share of their driven level are too faint to set a penalty
_DRIVEN_SAMPLES = 50


def fit_by_force(
    force: Force, settings: Settings, task: Task, reservoir: Reservoir
) -> tuple[Fit, float]:
    """Run each trial from rest, with the weights so far. Return the fit, and the alpha it used."""
    check_learning(force, settings.n_features(reservoir), n_copies=4)
    if not reservoir.takes_signal:
        raise ValueError("FORCE feeds the output back, so the reservoir needs a signal as input.")
    data, washout = task.scaled(False, False), default_washout(task, reservoir, settings.reach)
    n_outputs, fed = data.targets[0].shape[1], data.inputs
    if not task.forecasts:
        fed = [np.hstack(pair) for pair in zip(data.inputs, data.targets, strict=True)]
    reservoir = settings.drawn(reservoir, fed)
    if not (fused := reservoir.fastest()).is_fused:
        raise ValueError(
            "An estimator learns by FORCE on the fused engine, which cannot run this network. Use "
            "ReadoutGroup(..., learning=Force()) in your own Brian network."
        )
    trained = data.inputs if task.forecasts else data.targets
    limits = np.array(widened(*extremes(trained), settings.margin))  # type: ignore[call-arg]
    ranges = {"input_range": input_range(data.preprocessing, bounded=False)}
    ranges |= {} if task.forecasts else {"feedback_range": limits}
    delays, powers = settings.readout_delays, np.array(settings.powers)
    learner = Learner.at_zero(delays, powers, reservoir.n_outputs, n_outputs, force)

    lessons, interval = [], getattr(reservoir, "sample_duration", None)
    for targets, weights in zip(data.targets, data.row_weights, strict=True):
        # Force counts the user's samples, and a forecaster's target is the sample after each row.
        first = task.n_dropped + task.forecasts
        due = force.updates(interval, first + washout, first + len(targets))
        rows = np.arange(due.start, due.stop, due.step) - first
        counted = np.zeros(len(targets))
        counted[rows[rows >= 0]] = 1
        lessons.append(Lesson(learner, targets, counted * weights))
    check_updates(any(lesson.row_weights.any() for lesson in lessons))

    trained = fused if task.forecasts else fused.for_training()
    at_rest = trained.start_trials(len(lessons), settings.input_delays, int(delays[-1]) + 1)
    alpha, driven = learner.alpha, _driven_features(fused, settings, max(fed, key=len))
    for simulation, inputs, lesson in zip(at_rest, data.inputs, lessons, strict=True):
        start = 0
        while start < len(inputs):
            # The first update sets the penalties, which can be checked only just after it.
            is_first = not learner.root[0, 0]
            waiting = np.flatnonzero(lesson.row_weights[start:])
            stop = start + int(waiting[0]) + 1 if len(waiting) and is_first else len(inputs)
            part = Lesson(learner, lesson.targets[start:stop], lesson.row_weights[start:stop])
            predictor = Predictor(learner.weights, **ranges)  # type: ignore[arg-type]
            if task.forecasts:
                simulation.run(inputs[:0], predictor, Feedback(stop - start, *limits), lesson=part)
            else:
                simulation.run(inputs[start:stop], predictor, lesson=part)
            if is_first and learner.root[0, 0]:
                seen = simulation.recent(predictor)[1][-1 - delays]
                if np.abs(seen).max() < _FAINT * np.abs(driven).max():
                    alpha = learner.restart(driven)
                elif not alpha:
                    alpha = learner.first_alpha(part.row_weights[-1])
            start = stop
    if not learner.root[0, 0]:
        raise ValueError(
            "The reservoir was silent throughout learning. FORCE starts from an output of zero, so "
            "the network must be active by itself. Raise its bias, or any target_rate."
        )
    pipeline = Pipeline(
        data.preprocessing,
        settings.input_delays,
        reservoir,
        Predictor(learner.weights, **ranges),  # type: ignore[arg-type]
        data.target_scaler,
        settings.margin,
        washout,
    )
    readout = settings.readout(washout=washout).fit_root(learner.root, learner.weights)
    state = State(data.final_state, simulation.get_state()) if task.forecasts else None
    return Fit(pipeline, readout, state), alpha


def _driven_features(reservoir: Reservoir, settings: Settings, fed: FloatArray) -> FloatArray:
    """The features when the reservoir gets the strongest stretch of what it is `fed`."""
    first = max(int(np.abs(fed).max(axis=1).argmax()) - _DRIVEN_SAMPLES // 2, 0)
    strongest = fed[first : first + _DRIVEN_SAMPLES]
    features = reservoir.start(settings.input_delays).run(strongest, record=["features"]).features
    assert features is not None
    return features
