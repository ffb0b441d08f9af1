"""Write a network as a C++ or CUDA project, which runs it sample by sample for any length."""

import gc
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
from brian2 import BrianObject, Clock, Network, defaultclock, get_device, second
from brian2.core.variables import Variable

from ...objects.array_group import ArrayGroup
from ...spiking.circuit import Circuit
from . import cuda_source
from .devices import private_device
from .network import NAME

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


class Project:
    """A project in the making. Its program writes each sample of the input to `port.value`."""

    def __init__(self, engine: str, circuit: Circuit, n_channels: int) -> None:
        self.cuda, self.circuit = engine == "cuda_standalone", circuit
        self.n_channels, clock = n_channels, get_device().defaultclock
        size = max(n_channels, 1)  # Brian has no empty groups
        self.port = ArrayGroup(size, clock=clock, when="start", order=0, name=f"{NAME}_port")
        self.port.add_array("value")

    def write(
        self,
        folder: Path,
        network: Network,
        sample_clock: Clock,
        program: str,
        variables: dict[str, Variable],
        step_monitors: Sequence[BrianObject] = (),
        **values: Any,
    ) -> None:
        """Write Brian's code for `network`, and the template `program` that takes over its run.

        The template finds the names of the arrays behind `variables` under the same keys.
        """
        device = get_device()
        network.add(self.port)
        device.insert_code("before_start", _call("prepare", "const char*", "argv[0]"))
        device.insert_code("before_network_run", _call("drive", "Network&", network.name))
        network.run(0 * second, namespace={})
        variables = {"input": self.port.variables["value"], **variables}
        prefix = "dev" if self.cuda else ""
        for key, variable in variables.items():  # an array that can grow is a vector
            name = device.get_array_name(variable, access_data=not variable.dynamic)
            values[key] = f"brian::{prefix}{name}"
        values |= {
            "cuda": self.cuda,
            "circuit": self.circuit,
            "clock": defaultclock.name,
            "sample_clock": sample_clock.name,
            "n_channels": self.n_channels,
            "step_monitors": [monitor.codeobj.name for monitor in step_monitors],
        }
        device.build(directory=str(folder), compile=False, run=False)
        shutil.rmtree(folder / "results")
        values["static_arrays"] = sorted(device.static_arrays)
        suffix = "cu" if self.cuda else "cpp"
        files = {f"program.{suffix}": program, "samples.h": "samples.h"}
        files["makefile"] = f"{suffix}.makefile"
        if self.cuda:
            cuda_source.correct(folder)
        for name, template in files.items():
            (folder / name).write_text(render(template, **values), encoding="utf-8")
        (folder / f"all.{suffix}").write_text(translation_unit(folder, suffix), encoding="utf-8")


@contextmanager
def new_project(engine: str, circuit: Circuit, n_channels: int) -> Iterator[Project]:
    """Brian objects that are made inside this block belong to the project."""
    with private_device(engine, circuit.dt):
        gc.collect()  # or Brian would number its names around those of an earlier project
        yield Project(engine, circuit, n_channels)


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.jinja").render(values)


def translation_unit(project: Path, suffix: str) -> str:
    """A source that includes all others of `project`. It compiles several times as fast as they."""
    headers, code_objects = [], []
    paths = sorted(project.glob(f"code_objects/*.{suffix}"))
    for path in sorted(paths, key=lambda path: path.name.startswith(("before_run_", "after_run_"))):
        code, declarations = path.read_text("utf-8"), path.with_suffix(".h").read_text("utf-8")
        headers += re.findall(r'#include ?(<.+>|"(?!code_objects/).+")', code)
        functions = re.findall(r"void (\w+)\(", declarations)
        code_objects.append((path.stem, functions, re.findall(r"#define (\w+)", code)))
    names = ["objects", "network", "run", "main", "program", "rand", "brianlib/spikequeue"]
    others = [name for stem in names if (project / (name := f"{stem}.{suffix}")).exists()]
    values = {"headers": dict.fromkeys(headers), "code_objects": code_objects, "others": others}
    return render("all", suffix=suffix, **values)


def _call(function: str, kind: str, argument: str) -> str:
    return f"void {function}({kind}, std::vector<std::string>&); {function}({argument}, args);"
