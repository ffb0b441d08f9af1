"""Where a copied network takes its input, and where it is read."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from brian2 import Equations, SpikeGeneratorGroup, get_dimensions

from ..brian_internals import word_substitute
from ..checks import one_of
from ..spiking.circuit import NO_EVENTS, Circuit, Drive, Output, Population, Span
from .survey import Survey
from .text import new_name, unit_text

_SHARED = re.compile(r" \(shared\)$|, shared(?=\)$)")


def outputs_of(
    output: Any, survey: Survey, populations: Sequence[Population]
) -> tuple[Output, ...]:
    """Read the argument `output`: a group, a ``(group, "variable")`` pair, or a list of them."""
    several = isinstance(output, list | tuple) and len(output) and not _is_pair(output)
    outputs: list[Output] = []
    for entry in output if several else [output]:
        group, variable = entry if _is_pair(entry) else (entry, None)
        span = _span("output", group, survey)
        population = populations[span.population]
        if variable is not None:
            one_of("The variable in output", variable, sorted(Equations(population.equations)))
        elif not population.fires:
            raise ValueError(
                f"output names {group.name!r}, which has no threshold and so no spikes. To read "
                'a variable, pass (group, "variable").'
            )
        for (k, start, stop), name in outputs:
            if (k, name) == (span.population, variable) and start < span.stop and span.start < stop:
                raise ValueError(f"output names some cells of {population.name!r} twice.")
        outputs.append(Output(span, variable))
    return tuple(outputs)


def with_input(circuit: Circuit, input: Any, survey: Survey) -> Circuit:
    """The circuit with the spike input or the drive that the argument `input` asks for."""
    if input is None:
        return circuit
    if not isinstance(input, SpikeGeneratorGroup) and not _is_pair(input):
        problem = f"not a {type(input).__name__}."
        if isinstance(input, list | tuple) and any(map(_is_pair, input)):
            problem = (
                "and so only one group. To drive several, link their variables to a parameter of "
                "one further NeuronGroup with linked_var, and pass that group and an input_scale."
            )
        raise TypeError(
            f'input must be (group, "variable"), a SpikeGeneratorGroup or None, {problem}'
        )
    span = _span("input", input[0] if _is_pair(input) else input, survey)
    k, populations = span.population, list(circuit.populations)
    if not _is_pair(input):
        populations[k] = replace(populations[k], spikes=NO_EVENTS, period=0)
        return replace(circuit, populations=tuple(populations), spike_input=k)
    is_written = survey.writes(survey.populations[k].variables.get(input[1], input[1]))
    populations[k], name = _drivable(populations[k], input[1], is_written)
    present = np.broadcast_to(populations[k].values.get(name, 0.0), populations[k].size)
    drive = Drive(span, name, np.zeros((1, span.size)), present[span.start : span.stop].copy())
    return replace(circuit, populations=tuple(populations), drive=drive)


def _drivable(population: Population, name: str, is_written: bool) -> tuple[Population, str]:
    """The population with a parameter that only the input sets, and that parameter's name."""
    equations = Equations(population.equations)
    units = {
        n: get_dimensions(value)
        for n, value in population.constants.items()
        if not isinstance(value, tuple | bool)
    } | {
        n: equations[n].dim
        for n in equations.parameter_names
        if equations[n].var_type == "float" and n not in population.links
    }
    if name not in units:
        problem = "has a differential equation" if name in equations.diff_eq_names else "is neither"
        raise ValueError(
            f"input must name a parameter or a constant of {population.name!r}, and {name!r} "
            f"{problem}. These can be driven: {', '.join(sorted(units)) or 'none'}."
        )
    lines, unit = population.equations.splitlines(), unit_text(units[name])
    if name in equations and not is_written and "shared" not in equations[name].flags:
        lines = [f"{name} : {unit}" if line.startswith(f"{name} :") else line for line in lines]
        return replace(population, equations="\n".join(lines)), name

    # The name keeps its own value, and the group sees its sum with a new parameter.
    added = new_name(f"{name}_input", {*equations, *population.constants})

    def seen(text: str) -> str:
        code, colon, unit_and_flags = text.partition(":")
        return word_substitute(code, {name: f"({name} + {added})"}) + colon + unit_and_flags

    lines = [line if line.startswith(f"{name} :") else seen(line) for line in lines]
    if any(added in line and "shared" in line.partition(":")[2] for line in lines):
        # What depends on the input now differs from cell to cell.
        lines = [_SHARED.sub("", line) if " = " in line else line for line in lines]
    changes: dict[str, Any] = {
        "equations": "\n".join([*lines, f"{added} : {unit}"]),
        "events": {event: seen(text) for event, text in population.events.items()},
        "refractory": population.refractory and seen(population.refractory),
    }
    if not is_written:  # code such as "I = I / 2" would store the input
        changes["resets"] = {event: seen(code) for event, code in population.resets.items()}
        changes["operations"] = tuple(o._replace(code=seen(o.code)) for o in population.operations)
    if len(re.findall(rf"\b{added}\b", repr(changes).replace("\\n", " "))) < 2:
        raise ValueError(
            f"input names {name!r}, which the network writes, and which no equation or threshold "
            f"of {population.name!r} uses. Add a parameter that only the input sets."
        )
    return replace(population, **changes), added


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, list | tuple) and len(entry) == 2 and isinstance(entry[1], str)


def _span(argument: str, group: Any, survey: Survey) -> Span:
    if (span := survey.span(group)) is None:
        named = repr(getattr(group, "name", group))
        raise ValueError(f"{argument} names {named}, which is no group of neurons in the network.")
    return span
