"""What every engine offers: a reservoir in some state, which can be run further."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from ..arrays import FloatArray, IntArray
from ..readout.force import Learner
from ..readout.predictor import Predictor
from ..spiking.circuit import NO_EVENTS, Events


@dataclass(frozen=True, eq=False)
class Feedback:
    """Close the loop for `n_samples`, feeding back the output clipped to `low` and `high`."""

    n_samples: int
    low: FloatArray  # (n_channels,)
    high: FloatArray


@dataclass(frozen=True, eq=False)
class Lesson:
    """What a `learner` is taught as each sample ends, before the output is worked out."""

    learner: Learner  # whose weights are those of the run's predictor
    targets: FloatArray  # (n_rows, n_outputs)
    row_weights: FloatArray  # (n_rows,); a row of weight 0 is not learnt, nor any past the end


@dataclass(eq=False)
class Run:
    """The result of `Simulation.run`, in SI units and with times counted from that call's start."""

    outputs: FloatArray  # row t: the output after inputs[t]; no columns without a predictor
    forecast: FloatArray  # row t: the output, unclipped, that drove closed-loop sample t
    features: FloatArray | None = None  # one row for each sample, open or closed loop
    spike_indices: IntArray | None = None  # in order of time step, then of neuron
    spike_times: FloatArray | None = None
    variables: dict[str, FloatArray] = field(default_factory=dict)  # at each step's start


class Simulation(Protocol):
    """A reservoir that starts from rest, and remembers what it has been fed.

    It is made with `input_delays`: at sample ``t`` the reservoir is driven by the window
    ``[input[t - delay] for delay in input_delays]``, laid end to end, with zeros before the
    start. That same window is what a readout passes through. It is also made with a `memory`,
    which must be at least that of any predictor that it is to run.
    """

    resumes: bool
    """Whether a run goes on from where the last one ended. If not, it first replays all that was
    fed before, so callers should make few and long runs."""

    def run(
        self,
        inputs: FloatArray,
        predictor: Predictor | None = None,
        feedback: Feedback | None = None,
        record: Sequence[str] = (),
        spikes: Events = NO_EVENTS,
        lesson: Lesson | None = None,
    ) -> Run:
        """Feed `inputs`, which may have no rows, and then close the loop if there is `feedback`.

        `record` may name ``"features"``, ``"spikes"`` and the neurons' state variables.
        A circuit's `spike_input` plays `spikes`, whose steps count from the start of this call.
        Without a drive, `inputs` has no columns, and only gives the number of samples.
        Only an engine that `resumes` takes a `lesson`.
        """

    def step(self, sample: FloatArray, predictor: Predictor) -> FloatArray:
        """Feed one 1-D sample with the least overhead. The next step may overwrite the output."""

    def recent(self, predictor: Predictor | None = None) -> tuple[FloatArray, FloatArray]:
        """The latest inputs and features, oldest first, at least as far back as any delay.

        An engine that replays needs the `predictor` that was run, for its input range.
        """

    def get_state(self) -> dict[str, Any]:
        """A copy of all that has changed since rest, as the plain data of docs/file-format.md."""

    def set_state(self, state: dict[str, Any]) -> None:
        """From rest, take a state that this kind of simulation gave. Its shapes are checked."""

    def copy(self, noise_seed: int | None = None) -> Self:
        """An independent simulation in the same state. One at rest may take new noise."""


def check_not_blown_up(state: FloatArray, dt: float, n_samples: int) -> None:
    """Refuse the results of an integration that has left the finite numbers."""
    if not np.isfinite(state).all():
        raise FloatingPointError(
            f"The neurons' state blew up within {n_samples} samples. Make dt smaller than "
            f"{dt * 1e3:g} ms, or the input and the weights weaker."
        )
