"""Write the API reference from the docstrings: python docs/build_api.py"""

import inspect
import re
from pathlib import Path
from types import ModuleType

import brian_tdsrc
from brian_tdsrc.estimators.base import ReservoirModel
from brian_tdsrc.estimators.decoder_stream import DecoderStream
from brian_tdsrc.estimators.series_model import SeriesModel
from brian_tdsrc.estimators.stream import Stream
from brian_tdsrc.reservoirs.recording import Recording

PAGE = Path(__file__).with_name("api.md")
UNEXPORTED = [ReservoirModel, SeriesModel, Stream, DecoderStream, Recording]
# What engines and estimators call on each other.
INTERNAL = {"start", "start_trials", "side_by_side", "fastest", "activity_problem", "of"}
INTERNAL |= {"starting_values", "new_moments", "fit_moments", "before_run", "after_run"}
INTERNAL |= {"add_array", "add_index", "child", "each_sample", "link"}
INTERNAL |= {"add_part", "elapsed_time", "sample_number", "check_names"}
INTERNAL |= {"count_before", "cut", "length", "matched", "on_grid", "positions"}


def is_ours(thing: object) -> bool:
    return getattr(thing, "__module__", "").startswith("brian_tdsrc")


def entry(name: str, thing, level: int) -> str:
    parameters = []
    if not (inspect.isclass(thing) and issubclass(thing, Exception)):
        for parameter in inspect.signature(thing).parameters.values():
            long = len(repr(parameter.default)) > 40 and parameter.default is not parameter.empty
            default = ... if long else parameter.default
            if parameter.name != "self":
                parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    call = name + str(inspect.Signature(parameters)).replace("Ellipsis", "...")
    summary, *sections = re.split(r"\n\n(?=\w[\w ]*\n---)", inspect.getdoc(thing) or "", maxsplit=1)
    details = [f"```text\n{text}\n```" for text in sections]
    usage = [] if thing in UNEXPORTED[2:] else [f"`{call}`"]  # users never construct these
    return "\n\n".join([f"{'#' * level} {name}", *usage, summary, *details])


def entries(name: str, thing, level: int = 2) -> list[str]:
    if isinstance(thing, ModuleType):
        names = getattr(thing, "__all__", None) or [
            member
            for member, value in vars(thing).items()
            if member[0] != "_" and getattr(value, "__module__", None) == thing.__name__
        ]
        members = [entry(f"{name}.{m}", getattr(thing, m), 3) for m in sorted(names)]
        return [f"## {name}\n\n{inspect.getdoc(thing)}", *members]
    methods = inspect.getmembers(thing, inspect.isroutine) if inspect.isclass(thing) else []
    bases = [base for base in getattr(thing, "__mro__", ())[1:] if base in UNEXPORTED]
    shared = {name: member for base in bases for name, member in inspect.getmembers(base)}
    return [entry(name, thing, level)] + [
        entry(f"{name}.{member}", method, 3)
        for member, method in methods
        if member[0] != "_" and member not in INTERNAL and callable(method) and is_ours(method)
        if method is not shared.get(member)
    ]


def reference() -> str:
    things = {name: getattr(brian_tdsrc, name) for name in brian_tdsrc.__all__}
    things = dict(sorted((things | {kind.__name__: kind for kind in UNEXPORTED}).items()))
    contents = ", ".join(f"[{name}](#{name.lower()})" for name in things)
    parts = ["# API reference", "Written from the docstrings by `docs/build_api.py`.", contents]
    parts += [text for name, thing in things.items() for text in entries(name, thing)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
