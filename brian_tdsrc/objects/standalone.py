"""What composite objects need on Brian's standalone devices."""

from typing import Any

from brian2 import BrianObject, Clock, Group, Synapses, get_device

from ..brian_internals import CPPStandaloneDevice, cpp_name


class ContainedSynapses(Synapses):
    """Synapses inside another object. Standalone devices look only at a network's top level."""

    def __del__(self) -> None:
        """If these never ran, Brian's warning about their owner is enough."""

    def before_run(self, run_namespace: dict[str, Any]) -> None:
        device = get_device()
        if isinstance(device, CPPStandaloneDevice):
            device.synapses.add(self)
        super().before_run(run_namespace)


ContainedSynapses.__name__ = "Synapses"  # brian2cuda goes by this name to count random numbers


def refuse_once_built(group: Group, method: str, remedy: str) -> None:
    """Refuse a change to `group` that its standalone program, already written, would not see."""
    device = group.variables["i"].device
    if isinstance(device, CPPStandaloneDevice) and device.project_dir is not None:
        raise RuntimeError(
            f"The standalone program is already built, so {method} would have no effect on it. "
            + remedy
        )


def keep_in_step(owner: BrianObject, slow: Clock, fast: Clock) -> None:
    """Make `slow`, whose dt is a whole number of steps of `fast`, tick on those steps.

    Generated code takes two clocks as simultaneous if their times differ by under 1e-14 s, which
    rounding exceeds from 64 s on, and then samples come a step late. So the slow clock's time is
    worked out again from the fast clock's `dt`, which makes the two equal to the last bit.
    """
    device = get_device()
    if not isinstance(device, CPPStandaloneDevice) or slow is fast:
        return
    t, count = (device.get_array_name(slow.variables[name]) for name in ("t", "timestep"))
    slow_dt, fast_dt = (device.get_array_name(clock.variables["dt"]) for clock in (slow, fast))
    # Brian repeats this code before every later run, so it reads both steps from the clocks.
    steps = f"(int64_t)({slow_dt}[0] / {fast_dt}[0] + 0.5)"
    align = f"{t}[0] = ({count}[0] * {steps}) * {fast_dt}[0];"
    for network in device.networks:
        code = f"{align} {network.name}.add(&{cpp_name(fast)}, []() {{ {align} }});"
        if owner in network.sorted_objects and code not in device.code_lines["before_network_run"]:
            device.insert_code("before_network_run", code)
