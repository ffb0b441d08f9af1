"""FORCE inside a Brian simulation, on any device."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from brian2 import Function, TimedArray, get_device

from ..arrays import IntArray
from ..brian_internals import CPPStandaloneDevice
from ..readout.force import NEVER, Force, check_learning, check_updates
from ..readout.stack import raise_to
from ..readout.update import FIRST_PENALTY, learn_row
from ..time_grid import TOLERANCE
from .array_group import ArrayGroup
from .signals import Signal

_SETTLING = 200  # samples, or a tenth of the teacher if that is less
_CUDA_THREADS = 256


def add_learner(
    owner: ArrayGroup,
    force: Force,
    teacher: Signal,
    taps: ArrayGroup,
    delays: IntArray,
    powers: IntArray,
    silence: float,
) -> ArrayGroup:
    """Return a group whose `weights` learn the owner's `_target` from the `value` of `taps`.

    Its arrays are the arguments of `learn_row`. Brian's code has no loops, so the update is a
    function, which standalone devices get as C++. The first update sets the scale of the penalty,
    so it waits until some tap is larger than `silence`.
    """
    n_outputs, n_features, n = len(owner), len(taps) // len(delays), len(taps) * len(powers) + 1
    check_learning(force, n - 1, n_copies=2)
    end = teacher.n_samples(owner.clock.dt_)
    due = force.updates(owner.clock.dt, int(delays[-1] + min(end / 10, _SETTLING)), min(end, NEVER))
    check_updates(bool(due))
    learner = owner.child("learner", n_outputs * n)
    for name, length in {"weights": len(learner), "_root": n * n, "_row": 2 * n}.items():
        learner.add_array(name, size=length)
    arrays = {name.strip("_"): learner.variables[name] for name in ("weights", "_root", "_row")}
    arrays |= {"taps": taps.variables["value"], "target": owner.variables["_target"]}
    sizes: dict[str, Any] = {
        "n_features": n_features,
        "n_powers": len(powers),
        "alpha": float(force.alpha or 0),
    }

    def update(is_due: Any) -> float:
        if is_due[0]:
            weights, root, _, delayed, target = (array.get_value() for array in arrays.values())
            if root[0] or np.abs(delayed).max() > silence:
                row = np.r_[raise_to(delayed.reshape(-1, n_features), powers).ravel(), 1, target]
                learn_row(root.reshape(n, n), row, weights.reshape(-1, n), *sizes.values())
        return 0.0

    function, device = Function(update, arg_units=[1], return_unit=1, stateless=False), get_device()
    is_cuda = hasattr(device, "generate_rand_source")  # only brian2cuda's device has this
    if isinstance(device, CPPStandaloneDevice):
        text = files(__package__).joinpath("learn_row.cpp.jinja").read_text(encoding="utf-8")
        code = jinja2.Template(text, trim_blocks=True, undefined=jinja2.StrictUndefined).render(
            sizes | {"n": n, "n_outputs": n_outputs, "powers": powers.tolist()},
            arrays={name: "d" * is_cuda + device.get_array_name(a) for name, a in arrays.items()},
            threads=_CUDA_THREADS * is_cuda,
            first_penalty=FIRST_PENALTY,
            silence=silence,
        )
        function.implementations.add_implementation("cuda" if is_cuda else "cpp", code)
    for name in map(device.get_array_name, arrays.values()) if is_cuda else ():
        # brian2cuda declares a pointer to each array for code on the GPU, but leaves it empty.
        copy = f"cudaMemcpyToSymbol(d{name}, &dev{name}, sizeof(double*))"
        device.insert_code("main", f"CUDA_SAFE_CALL({copy});")

    runner = learner.child("update", _CUDA_THREADS if is_cuda else 1)
    runner.namespace["learn_row"], k = function, runner.sample_number()
    runner.add_array("_unused")
    is_due = f"{due.start} <= {k} and {k} < {due.stop}.0 and ({k} - {due.start}) % {due.step} == 0"
    if isinstance(source := teacher.source, TimedArray):  # it ends by the network's time
        is_due += f" and t + {TOLERANCE!r} * dt < {len(source.values) * source.dt!r}"
    # Brian must know that the function changes this, or it would not read it back after the run.
    runner.variables.add_reference("_root", learner, index="_idx")
    runner.each_sample(f"_unused = learn_row(int({is_due}))", needed_variables=["_root"])
    return learner
