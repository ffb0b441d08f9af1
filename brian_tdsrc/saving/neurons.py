"""Neuron and synapse models. Their text is checked before their classes hand it to Brian."""

import inspect
from typing import Any

from brian2 import Quantity, TimedArray, second

from ..spiking.circuit import TimedValues
from ..spiking.neuron import NeuronModel
from ..spiking.synapse import SynapseModel
from .circuits import check_timed_values
from .codec import Kind, attributes, typed
from .text import TextChecker, check_method, check_name, without_comments


def _check_neuron(**saved: Any) -> None:
    text = TextChecker(saved["parameters"])
    text.equations(saved["equations"])
    text.expression(saved["threshold"])
    if saved["reset"] is not None:
        text.statements(saved["reset"])
    if isinstance(typed("refractory", saved["refractory"], Quantity, str, bool), str):
        text.expression(saved["refractory"])
    check_method(saved["method"])
    for name, value in saved["initial"].items():
        text.value(name, value)
    for name in ("input_variable", "synapse_variable", "inhibitory_variable"):
        if saved[name] is not None or name != "inhibitory_variable":
            check_name(saved[name])


def _check_synapse(**saved: Any) -> None:
    text = TextChecker({name: v for name, v in saved["parameters"].items() if callable(v)})
    text.equations(saved["equations"])
    for code in filter(None, [saved["on_pre"], saved["on_post"]]):
        text.statements(code)
    check_method(saved["method"])
    for name, value in [*saved["parameters"].items(), *saved["initial"].items()]:
        text.value(name, value)
    if saved["target"] is not None:
        check_name(saved["target"])


def _model(cls: Any, check: Any) -> Kind:
    def fields(model: Any) -> dict[str, Any]:
        saved = attributes(*inspect.signature(cls).parameters)(model)
        check(**saved)  # so that what is written can be read
        return saved

    def build(**saved: Any) -> Any:
        check(**saved)
        return cls(**without_comments(saved))

    return Kind(cls.__name__, cls, fields, build)


def _timed_array(values: Any, dt: float) -> TimedArray:
    check_timed_values(TimedValues(values, dt))
    return TimedArray(values, dt=dt * second)


NEURON: Kind = _model(NeuronModel, _check_neuron)
SYNAPSE: Kind = _model(SynapseModel, _check_synapse)
TIMED_ARRAY: Kind = Kind(
    "TimedArray",
    TimedArray,
    lambda array: {"values": Quantity(array.values, dim=array.dim), "dt": array.dt},
    _timed_array,
)
