"""The ``brian-tdsrc`` command. Heavy imports wait until a subcommand runs, so help is instant."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .arguments import PROGRAM, make_parser

# An argument of the library's that is an option too, but not as a noun, in a path or in quotes.
_NAMES = "n_neurons|n_lags|lag_step|window|alpha|washout|training_noise|n_steps|random_state"
_ARGUMENT = re.compile(
    rf"(?<!\w)'[^']*'|(?<![\w/.-])(?<!the )({_NAMES}|difference(?==)|engine(?==))(?:=True)?"
    r"(?![\w/]|\.\w)"
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status. A failure is one line on standard error."""
    options = make_parser().parse_args(argv)
    os.environ["MPLBACKEND"] = "agg"  # figures go to files, never to windows
    make_record = logging.getLogRecordFactory()
    logging.setLogRecordFactory(_log_as_warning)
    logging.captureWarnings(True)  # or importing Brian would do it later, and take them from us
    try:
        with warnings.catch_warnings(record=True) as caught:
            import_module(f".{options.command}", __name__).run(options)
    except KeyboardInterrupt:
        _say("interrupted")
        return 130
    except BrokenPipeError:
        # The reader of our output has left, so Python's last flush must not fail as well.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        is_explained = isinstance(error, ValueError | TypeError | OSError | FloatingPointError)
        _say(f"error: {error}" if is_explained else f"error: {type(error).__name__}: {error}")
        return 1
    finally:
        logging.captureWarnings(False)
        logging.setLogRecordFactory(make_record)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        _say(f"warning: {message}")
    return 0


def _log_as_warning(*args: Any, **kwargs: Any) -> logging.LogRecord:
    """Make a log record that no handler prints. If it is serious, it becomes a warning."""
    record = logging.LogRecord(*args, **kwargs)
    if record.levelno >= logging.WARNING:
        warnings.warn(record.getMessage(), stacklevel=1)
    record.levelno = -1
    return record


def _say(message: str) -> None:
    """Print one line, with the command's options in place of the library's arguments."""

    def as_option(match: re.Match[str]) -> str:
        name = {"n_steps": "steps", "random_state": "seed"}.get(match[1], match[1])
        return f"--{name.replace('_', '-')}" if name else match[0]

    print(f"{PROGRAM}:", *_ARGUMENT.sub(as_option, message).split(), file=sys.stderr)
