"""A fitted pipeline as a C++ or CUDA project that runs with no Python."""

import os
from pathlib import Path
from typing import Any

from brian2 import Network, linked_var

from ..engines.brian.network import NAME
from ..engines.brian.project import new_project, render
from ..files import filling
from ..objects.reservoir_group import circuit_of
from ..pipeline.brian_model import BrianModel
from .description import Description


def export_standalone(model: Description, folder: str | os.PathLike[str], engine: str) -> Path:
    """Write the project in `folder`, which must be new or empty."""
    pipeline, n_channels = model.pipeline, model.n_inputs
    assert pipeline is not None
    circuit = circuit_of(pipeline.reservoir)
    facts: dict[str, Any] = {
        "forecasts": pipeline.forecasts,
        "n_outputs": pipeline.predictor.n_outputs,
        "washout": pipeline.washout,
        "names": list(map(str, model.names)),
        "classes": list(map(str, model.classes)),
        "pooling": model.pooling,
        "n_parts": pipeline.predictor.n_outputs // model.n_outputs,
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
        model.write_history(draft)
    return Path(folder).expanduser()
