"""Brian's own checks of names, units and methods, made before anything runs."""

from brian2 import Clock, DimensionMismatchError, second

from ..brian_internals import check_group, check_runner, mark_as_run, methods_unreported
from ..objects.assembly import Assembly
from ..spiking.circuit import Circuit


@methods_unreported()
def check_code(circuit: Circuit) -> None:
    """Raise the error that Brian would raise at the start of a run, with the group's name."""
    assembly = Assembly(circuit, "copy", Clock(circuit.dt * second, name="copy_clock"))
    try:
        assembly.make()
    finally:
        mark_as_run([*assembly.objects, *(part for part, _ in assembly.spans.values())])
    for k, (group, model) in enumerate(zip(assembly.groups, circuit.groups, strict=True)):
        try:
            check_group(group)
            for label in model.slots:
                if assembly.runners[k, label].active:
                    check_runner(assembly.runners[k, label])
        except DimensionMismatchError as error:
            raise DimensionMismatchError(f"In {model.name!r}: {error.desc}", *error.dims) from None
        except Exception as error:
            raise ValueError(f"In {model.name!r}: {error}") from error
