"""Delay lines and matrix products, as array groups."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from brian2 import Group

from ..arrays import FloatArray, IntArray
from ..brian_internals import VariableView, share_array, summing_code
from ..checks import MAX_VALUES, within_limit
from .array_group import ArrayGroup


def delay_line(
    owner: ArrayGroup, label: str, source: ArrayGroup, variable: str, delays: IntArray
) -> ArrayGroup:
    """Return a group whose `value` is all of `variable` at the first delay, then the second..."""
    width, length = len(source), int(max(delays)) + 1
    taps = owner.child(label, len(delays) * width)
    taps.add_array("value")
    if length == 1:
        taps.link("_now", source, variable)
        taps.each_sample("value = _now")
        return taps

    # The past lies still in a ring, and the places that write and read it move on.
    size = length * width
    within_limit("delayed values", size, MAX_VALUES // 2, "Use shorter delays.")
    ring = owner.child(f"{label}_ring", width)
    for group, lags in [(ring, np.zeros_like(delays[:1])), (taps, delays)]:
        places = (np.arange(width) - width * lags[:, None]).ravel() % size
        group.add_array("_place", np.int32(places), dtype=np.int32, unique=True)
    ring.add_array("_past", size=size, index="_place")
    ring.link("_now", source, variable)
    share_array(taps, ring, "_past", "_place")
    move_on = f"_place = (_place + {width}) % {size}"
    ring.each_sample("_past = _now")
    ring.each_sample(move_on)
    taps.each_sample(f"value = _past\n{move_on}")
    return taps


class WeightedSum:
    """Sets ``target = offset + sum over p of source ** powers[p] @ weights[p]`` each sample.

    This is a summed variable without `Synapses`, which would tie it to the target's clock and
    to the ``groups`` slot. The weights start at zero. `cells` limits it to a part of the target.
    With `learnt`, they are those of that group, at places given as ``[power, source, target]``.
    """

    def __init__(
        self,
        owner: ArrayGroup,
        label: str,
        source: tuple[ArrayGroup, str],
        target: tuple[Group, str],
        powers: Sequence[int] | IntArray = (1,),
        cells: range | None = None,
        learnt: tuple[ArrayGroup, np.ndarray] | None = None,
    ) -> None:
        cells = range(len(target[0])) if cells is None else cells
        n_sources, n_targets = len(source[0]), len(cells)
        self._terms = terms = owner.child(label, n_sources * n_targets)
        self._weights = [f"_weight{power}" for power in powers]
        terms.add_array("_offset_term", constant=True)
        for k, name in enumerate(self._weights):
            if learnt is None:
                terms.add_array(name, constant=True)
            else:
                terms.link(name, learnt[0], "weights", learnt[1][k].ravel())
        terms.link("_value", *source, np.repeat(np.arange(n_sources), n_targets))
        terms.link("_total", *target, np.tile(cells, n_sources))
        products = [f"_weight{power}" + " * _value" * power for power in powers]
        term = " + ".join(["_offset_term", *products])
        terms.each_sample(**summing_code(terms, term, "_total", "_total_index", cells))

    def settings(self, weights: Sequence[FloatArray], offset: Any = ()) -> dict[VariableView, Any]:
        """What to assign, for one ``[source, target]`` matrix of `weights` for each power."""
        values = dict(zip(self._weights, map(np.ravel, weights), strict=True))
        values["_offset_term"] = np.pad(offset, (0, len(self._terms) - len(offset)))
        return {self._terms.state(name): value for name, value in values.items()}


def assign(settings: dict[VariableView, Any]) -> None:
    """Set the variables that `device.run(run_args=settings)` would."""
    for variable, value in settings.items():
        variable[:] = value
