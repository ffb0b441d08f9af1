"""A fitted pipeline as a C++ or CUDA project that runs with no Python."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from brian2 import Network, linked_var

from ..arrays import FloatArray
from ..engines.brian.network import NAME
from ..engines.brian.project import new_project, render
from ..files import filling
from ..objects.reservoir_group import circuit_of
from .brian_model import BrianModel
from .fitted import Pipeline
from .settings import Settings


def export(
    pipeline: Pipeline,
    folder: str | os.PathLike[str],
    engine: str,
    names: Iterable[Any],
    history: FloatArray | None,
    classes: Iterable[Any],
    settings: Settings,
) -> Path:
    """Write the project in `folder`, which must be new or empty. `names` are the input columns."""
    circuit = circuit_of(pipeline.reservoir)
    n_channels = len(pipeline.preprocessing.scaler.mean_)
    facts: dict[str, Any] = {
        "forecasts": pipeline.forecasts,
        "n_outputs": pipeline.predictor.n_outputs,
        "washout": pipeline.washout,
        "names": list(map(str, names)),
        "classes": list(map(str, classes)),
        "pooling": settings.pooling,
        "n_parts": settings.n_parts,
    }
    with filling(folder) as draft:
        with new_project(engine, circuit, n_channels) as project:
            built = BrianModel(pipeline, linked_var(project.port, "value"), record=False, name=NAME)
            ports = {name: built.variables[name] for name in ["y", "prediction"]}
            if pipeline.forecasts:
                ports["closing_time"] = built.variables["_closing_time"]
            network = Network(built, name="network")
            project.write(draft, network, built.clock, "export.cpp", ports, **facts)
        readme = render("README.md", cuda=project.cuda, n_channels=n_channels, **facts)
        (draft / "README.md").write_text(readme, encoding="utf-8")
        if history is not None:
            np.savetxt(draft / "history.csv", history, fmt="%.16e", delimiter=",")
    return Path(folder).expanduser()
