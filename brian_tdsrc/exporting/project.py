"""Write the folder of a C export."""

import math
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ..checks import one_of
from ..engines.c.reservoir import reservoir_code
from ..engines.statements.program import NotFusable
from ..files import filling
from ..pipeline import alarms, stages
from ..pipeline.limits import MARGIN
from ..pipeline.staged_preprocessing import stages_of
from ..reservoirs.circuit import CircuitReservoir
from ..reservoirs.esn import ESN
from ..spiking.circuit import Circuit
from .description import Description
from .esn import esn_values
from .literals import quoted, real, table

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {"np": np, "quoted": quoted, "stages_module": stages, "alarms": alarms}
_SPARE_SPIKES, _BURST = 1024, 8  # a queue holds this many, and so many times the mean rate
_HIGHEST_RATE = 500  # Hz, of all input units at once, for which a reservoir has room


def export_c(model: Description, folder: str | os.PathLike[str], precision: str) -> Path:
    """Write the project in `folder`, which must be new or empty."""
    single = one_of("precision", precision, ["double", "single"]) == "single"
    with filling(folder) as draft:
        files = _rendered(model, single, ["model.h", "model.c", "main.c", "makefile", "README.md"])
        for k, member in enumerate(model.members):
            for name, text in _rendered(member, single, ["model.h", "model.c"]).items():
                text = re.sub(r"\bmodel(?=_|\.h)", f"member{k}", text)
                files[f"member{k}{name[-2:]}"] = re.sub(r"\bMODEL_", f"MEMBER{k}_", text)
        for name, text in files.items():
            (draft / name).write_text(text, encoding="utf-8")
        model.write_history(draft)
    return Path(folder).expanduser()


def _rendered(model: Description, single: bool, names: list[str]) -> dict[str, str]:
    values = {
        "model": model,
        "kind": model.kind,
        "single": single,
        "f": "f" * single,
        "real": partial(real, single=single),
        "table": partial(table, single=single),
        "largest": 1e30 if single else 1e300,  # stands for an open end
        **_parts(model, single),
    }
    return {name: _TEMPLATES.get_template(f"{name}.jinja").render(values) for name in names}


def _parts(model: Description, single: bool) -> dict[str, Any]:
    """The model's reservoir, and the sizes that the header and the source share."""
    pipeline, reservoir = model.pipeline, model.reservoir
    values: dict[str, Any] = dict.fromkeys(["esn", "circuit", "queue", "sample_duration"])
    values |= {"pipeline": pipeline, "decoding": model.decoding, "staged": None}
    if pipeline is not None:
        reservoir, predictor = pipeline.reservoir, pipeline.predictor
        values |= {
            "predictor": predictor,
            "n_channels": len(pipeline.preprocessing.scaler.mean_),
            "n_features": predictor.readout.coefficients.shape[2],
            "margins": (pipeline.margin, max(pipeline.margin, MARGIN)),
            "staged": staged if (staged := stages_of(pipeline)).stages else None,
            "sample_duration": model.spike_step,
        }
    if isinstance(reservoir, ESN):
        values |= esn_values(reservoir)
    if isinstance(reservoir, CircuitReservoir) and not model.members:
        values |= _circuit_values(model, reservoir.circuit_, single)
    if model.decoding is not None and not model.members:
        filters = model.decoding.filters
        span = filters.lags.max() + (values["sample_duration"] or 0)
        values["queue"] = _SPARE_SPIKES + math.ceil(_BURST * filters.resting.sum() * span)
    return values


def _circuit_values(model: Description, circuit: Circuit, single: bool) -> dict[str, Any]:
    try:
        code = reservoir_code(circuit, single, tells=model.decoding is not None)
    except NotFusable as error:
        raise ValueError(
            'engine="c" takes the networks that the fused engine can run. For this one, try '
            f'engine="cpp_standalone". {error}'
        ) from None
    struct = re.sub(r"\breal\b", "model_real", code.struct)
    values = {
        "circuit": circuit,
        "reservoir_struct": struct.replace("reservoir_state", "model_reservoir"),
        "reservoir_functions": code.functions,
    }
    if circuit.spike_input is not None:
        most = math.ceil(model.n_inputs * _HIGHEST_RATE * circuit.sample_duration)
        values |= {
            "sample_duration": circuit.sample_duration,
            "spikes_a_sample": _SPARE_SPIKES + most,
        }
    return values
