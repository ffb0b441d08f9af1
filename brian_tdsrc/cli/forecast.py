"""The ``forecast`` subcommand."""

import re
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from .reading import read_series
from .writing import check_outputs, write_figure, write_table

_FITTING = ("n_lags", "lag_step", "window", "alpha", "training_noise", "washout", "difference")
_LEAST_HISTORY_SHOWN = 200
_UNNAMED = re.compile(r"column \d+")


def run(options: Namespace) -> None:
    """Read, fit, score and write. Then report on standard error, which keeps clear of the table."""
    outputs = {"--output": options.output, "--plot": options.plot}
    outputs["--save-model"] = options.save_model
    check_outputs(outputs, [Path(options.file), options.model])
    series, date_format, unused = read_series(options.file, **vars(options))
    # Say what was read, so that a wrong guess about a file cannot pass unseen.
    span = "by {!r} from {} to {}".format(series.index.name, *series.index[[0, -1]].astype(str))
    report = [f"Read {len(series):,} samples of {', '.join(map(repr, series))}, {span}."]
    report += [f"Left out: {', '.join(map(repr, unused))}."] if unused else []

    if options.model:
        model = _saved_model(options)
        series = _named_as_in_training(series, getattr(model, "members_", [model])[0])
        future = model.forecast(options.steps, history=series)
    else:
        model = _new_model(options, options.engine or "fused").fit(series)
        future = model.forecast(options.steps)
        report.append(model.summary())
        if not options.no_score:
            report.append(_scores(series, options))

    if options.save_model:
        model.save(options.save_model)
    if options.plot:
        from .. import plot

        history = series.iloc[-max(3 * options.steps, _LEAST_HISTORY_SHOWN) :]
        write_figure(plot.forecast(future, history=history), options.plot)
    write_table(future, options.output, date_format)
    if written := [str(path) for path in outputs.values() if path]:
        report.append(f"Wrote {', '.join(written)}.")
    print(*report, sep="\n", file=sys.stderr)


def _given(options: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the options that the user set, so that the library's defaults hold for the rest."""
    return {name: value for name in names if (value := getattr(options, name)) is not None}


def _new_model(options: Namespace, engine: str) -> Any:
    # Imported late, so that a mistake in the file is reported at once.
    from .. import Forecaster, SpikingReservoir

    reservoir = SpikingReservoir(**_given(options, ("n_neurons",)), engine=engine)
    return Forecaster(reservoir, **_given(options, _FITTING), random_state=options.seed or 0)


def _saved_model(options: Namespace) -> Any:
    from .. import load

    if unused := _given(options, (*_FITTING, "n_neurons", "seed", "engine")):
        option = "--" + next(iter(unused)).replace("_", "-")
        raise ValueError(f"{option} cannot change a saved model. Drop it, or drop --model.")
    model = load(options.model)
    if not (hasattr(model, "forecast") and hasattr(model, "fit")):  # a stream takes no history
        raise ValueError(f"--model {options.model} is a {type(model).__name__}, not a Forecaster.")
    return model


def _named_as_in_training(series: pd.DataFrame, model: Any) -> pd.DataFrame:
    """A file's names are text, and a model's need not be. A file with none goes by position."""
    layout = getattr(model, "input_layout_", None)
    if layout is None or layout.flat or len(names := layout.names or []) != series.shape[1]:
        return series
    by_text = {" ".join(str(name).split()): name for name in names}
    if all(map(_UNNAMED.fullmatch, series)) and not any(map(_UNNAMED.fullmatch, by_text)):
        return series.set_axis(names, axis="columns")
    return series.rename(columns=by_text)


def _scores(series: pd.DataFrame, options: Namespace) -> str:
    """A table of each model's NRMSE, one step ahead and over forecasts of up to `--steps`."""
    from .. import compare

    n_tested = round(len(series) / 5)
    horizon = max(min(options.steps, n_tested), 1)
    models = {"this model": _new_model(options, "fused")}  # the other engines agree, more slowly
    try:
        table = compare(models, series, horizon=horizon, n_splits=1, test_fraction=0.2)
    except (ValueError, FloatingPointError) as error:
        return f"No scores from the first four fifths of the series. {error}"
    columns = {f"nrmse_{horizon}": f"steps 1 to {horizon:,}", "nrmse_1": "next step"}
    shown = table[[*columns][::-1]].rename(columns=columns).rename_axis(None)
    text = shown.to_string(float_format="{:.3g}".format, col_space=12)
    return f"NRMSE on the last {n_tested:,} samples, held back (lower is better):\n{text}"
