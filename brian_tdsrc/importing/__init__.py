"""Copying a user's Brian network, in its present state, into a `Circuit`."""

from collections.abc import Mapping
from typing import Any

from ..spiking.circuit import Circuit
from .checking import check_code
from .groups import copy_groups
from .ports import outputs_of, with_input
from .survey import Survey


def copy_network(network: Any, input: Any, output: Any, namespace: Mapping[str, Any]) -> Circuit:
    """The network as plain data. Its sample, its filter and its input weights are left to set."""
    survey = Survey(network)
    populations, projections = copy_groups(survey, namespace)
    circuit = Circuit(
        populations=populations,
        projections=projections,
        outputs=outputs_of(output, survey, populations),
        dt=survey.dt,
        steps_per_sample=1,
        filter_tau=survey.dt,
        filter_stages=1,
        first_step=survey.step if survey.tells_time else 0,
    )
    circuit = with_input(circuit, input, survey)
    check_code(circuit)
    return circuit
