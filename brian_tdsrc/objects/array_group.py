"""The building block of our Brian objects: arrays, and code that runs once a sample."""

import itertools
from typing import Any

import numpy as np
from brian2 import BrianObject, Clock, CodeRunner, Group, NumpyCodeObject, get_device

from ..brian_internals import RuntimeDevice, places_of, start_variables


class ArrayGroup(Group):
    """A Brian group of `size` elements with no equations, built up array by array.

    The code of a group and of its children runs in the order in which it was added. It works on
    plain numbers, in base units.
    """

    add_to_magic_network = False  # only as a part of another object
    invalidates_magic_network = False  # like a monitor, it may join between two calls of `run`

    def __init__(self, size: int, *, clock: Clock, when: str, order: int, name: str) -> None:
        super().__init__(clock=clock, when=when, order=order, namespace={}, name=name)
        # Brian runs objects of the same slot and order by name, so the names are numbered.
        self._step_names = map(f"{self.name}_step{{:02}}".format, itertools.count())
        start_variables(self, size)

    def __del__(self) -> None:
        if self.add_to_magic_network:  # Brian warns of objects that never ran; not of each part
            super().__del__()

    def child(self, label: str, size: int, clock: Clock | None = None) -> ArrayGroup:
        """Return a new group that is part of this one."""
        child = ArrayGroup(
            size,
            clock=self.clock if clock is None else clock,
            when=self.when,
            order=self.order,
            name=f"{self.name}_{label}",
        )
        child._step_names = self._step_names
        self.contained_objects.append(child)
        return child

    def add_array(self, name: str, values: Any = None, **options: Any) -> None:
        """Add a variable, by default of zeros in double precision."""
        options.setdefault("size", len(self) if values is None else np.size(values))
        options.setdefault("dtype", np.float64)
        self.variables.add_array(name, values=values, **options)

    def add_index(self, name: str, values: Any) -> None:
        """Add a fixed array of places in another array."""
        unique = np.bincount(places := np.int32(values)).max() == 1  # NumPy writes those at once
        self.add_array(name, places, dtype=np.int32, constant=True, read_only=True, unique=unique)

    def link(self, name: str, group: Group, variable: str, places: Any = None) -> None:
        """Let `name` stand for `group.variable[places]`, by default element by element."""
        if group.variables[variable].scalar:
            self.variables.add_reference(name, group, variable)
            return
        if (inner := places_of(group, variable)) is not None:
            places = inner if places is None else inner[places]
        if places is not None:
            self.add_index(f"{name}_index", places)
        self.variables.add_reference(
            name, group, variable, index=None if places is None else f"{name}_index"
        )

    def add_part(self, part: BrianObject) -> None:
        """Make another Brian object a part of this one, to join a network whenever this does."""
        for each in [part, *part.contained_objects]:
            each.invalidates_magic_network = False
        self.contained_objects.append(part)

    def each_sample(self, code: str, template: str = "stateupdate", **options: Any) -> CodeRunner:
        """Run `code` at each tick of the clock."""
        runner = CodeRunner(
            self,
            template,
            code,
            user_code="",  # so that the caller's own variables raise no name warnings
            check_units=False,
            clock=self.clock,
            when=self.when,
            name=next(self._step_names),
            # Cython would compile each of these for seconds, to save microseconds a sample.
            codeobj_class=NumpyCodeObject if isinstance(get_device(), RuntimeDevice) else None,
            **{"order": self.order} | options,
        )
        self.add_part(runner)
        return runner

    def sample_number(self) -> str:
        """Return code for the number of the present sample, which is 0 at the group's first."""
        self._count_samples()
        return "_n_earlier"

    def elapsed_time(self) -> str:
        """Return code for the time since the group's first sample."""
        self._count_samples()
        return "int(_n_earlier > 0) * (t - _first_time)"

    def _count_samples(self) -> None:
        """The clock cannot count for us: it may have started earlier, and its dt may change."""
        if "_n_earlier" not in self.variables:
            self.add_array("_n_earlier")
            self.add_array("_first_time")
            code = "_first_time += int(_n_earlier == 0) * t\n_n_earlier += 1"
            self.each_sample(code, order=self.order + 1)  # after all of the group's other code
