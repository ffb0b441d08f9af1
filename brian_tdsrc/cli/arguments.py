"""The command's options and help."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from .. import __version__

PROGRAM = "brian-tdsrc"
ENGINES = ("fused", "gpu", "runtime", "cpp_standalone", "cuda_standalone")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{PROGRAM}: error: {message}. See '{self.prog} --help'.\n")


def make_parser() -> ArgumentParser:
    parser = _Parser(prog=PROGRAM, description="Time-delayed spiking reservoir computing.")
    parser.add_argument("--version", action="version", version=f"{PROGRAM} {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, add_options, summary in [
        ("forecast", _forecast_options, "Score a spiking reservoir on a series, then forecast it."),
        ("reproduce", _reproduce_options, "Write a published experiment's figure and table."),
    ]:
        add_options(commands.add_parser(name, help=summary, description=summary))
    return parser


def _forecast_options(parser: ArgumentParser) -> None:
    kinds = "a CSV, TSV or NPY file, or one of sunspots, lorenz, mackey-glass and logistic-map"
    parser.add_argument("file", metavar="FILE", help=kinds)
    add = parser.add_argument_group("results").add_argument
    add("--steps", type=_at_least(1), default=100, metavar="N", help="how far ahead (default: 100)")
    add("--output", type=Path, metavar="CSV", help="a .csv, .tsv or .npy file (default: print it)")
    add("--plot", type=Path, metavar="PNG", help="a .png, .pdf, .svg or .jpg file")
    add("--save-model", type=Path, metavar="MODEL", help="keep the fitted model in this file")
    add("--no-score", action="store_true", help="skip the test on the last fifth of the series")

    add = parser.add_argument_group("model, by default chosen from the data").add_argument
    add("--model", type=Path, help="continue FILE with a saved model, and fit nothing")
    add("--n-neurons", type=_at_least(1), metavar="N", help="the size of the reservoir")
    add("--n-lags", type=_at_least(1), metavar="N", help="delayed copies of the rates to read out")
    add("--lag-step", type=_at_least(1), metavar="N", help="samples between those copies")
    add("--window", type=_at_least(1), metavar="N", help="latest samples that drive the reservoir")
    add("--alpha", type=float, metavar="X", help="the ridge strength")
    add("--training-noise", type=float, metavar="X", help="in standard deviations of the input")
    add("--washout", type=_at_least(0), metavar="N", help="first samples to leave out of training")
    add("--difference", action="store_true", default=None, help="always model the changes")
    add("--seed", type=_at_least(0), metavar="N", help="seeds the wiring (default: 0)")
    add("--engine", choices=ENGINES, help="what runs the network (default: fused)")

    add = parser.add_argument_group("reading FILE, where the defaults are not enough").add_argument
    add("--columns", nargs="+", metavar="NAME", help="what to forecast, by name or position from 1")
    add("--time", metavar="NAME", help="the column of dates or times")
    add("--ignore-times", action="store_true", help="one row is one step, as for trading days")
    add("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--delimiter", type=_character, metavar="CHAR", help="between cells; 'tab' for a tab")
    add("--header-line", type=_at_least(0), metavar="N", help="the line of names, or 0 for none")


def _reproduce_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("name", metavar="NAME", help="an experiment, or 'all'; an unknown name lists them")
    add("--quick", action="store_true", help="use fewer seeds")
    add("--prices", type=Path, metavar="FILE", help="for noise-stocks: a column for each stock")
    add("--engine", choices=ENGINES, default="fused", help="runs the networks (default: fused)")
    add("--output", type=Path, default=Path("results"), metavar="FOLDER", help="default: results")


def _at_least(low: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < low:
            raise ArgumentTypeError(f"{text!r} is not a whole number of at least {low}")
        return int(text)

    return convert


def _character(text: str) -> str:
    if text in ("tab", r"\t"):
        return "\t"
    if len(text) != 1 or text in '"\r\n':
        raise ArgumentTypeError(f"{text!r} is not one character that can separate cells")
    return text
