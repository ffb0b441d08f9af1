"""Run a function over a grid of settings and seeds, in parallel."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from brian2 import Quantity, get_unit
from joblib import delayed

from ..checks import whole_number, within_limit, worker_count
from ..parallel import worker_processes
from ..progress import progress_bar
from .call import Keywords, Outcomes, SweepCall, failure
from .checkpoint import open_checkpoint

MAX_RESULTS = 10_000_000

Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def sweep(
    function: Callable[..., Any],
    grid: Grid,
    *,
    seeds: int | Iterable[int],
    readouts: Grid | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = -1,
) -> pd.DataFrame:
    """Call ``function(seed=seed, **settings)`` for every cell of a grid and every seed.

    A call that fails is recorded, and stops no other. Each call gets its own copy of its settings
    and one thread, so if all its randomness comes from `seed`, the table is the same for any
    number of workers. Inside ``with joblib.parallel_config(backend="dask"):`` the calls run on
    your Dask cluster; give each worker one thread, since Brian's devices are not thread-safe.

    Parameters
    ----------
    function : callable
        Returns a number, which goes in the column ``score``; a dict or a pandas Series of
        numbers, text or arrays, one for each column; or a list of those, one for each row.
    grid : dict, or list of dicts
        Maps each argument to a list of values, or to one fixed value. Every combination is run.
        A list of dicts runs one grid after another.
    seeds : int or sequence of int
        How many seeds, counting from 0, or the seeds themselves.
    readouts : dict, or list of dicts, optional
        A second grid, of settings that need no new simulation. `function` then simulates and
        returns a scorer, and ``scorer(**settings)`` gives the result for each cell of this grid.
    checkpoint : path, optional
        A file that keeps each result as it arrives. Running again computes only what is missing
        or failed, also with a larger grid or more seeds. A result is reused only if the settings,
        the function's code, and the functions and data that it refers to are all unchanged. Files
        that the function opens are not watched, so pass it their contents.
    n_jobs : int or None
        The number of worker processes, as in joblib: -1 is one for each core, -2 leaves one core
        free, 1 runs in this process, and None follows ``joblib.parallel_config``.

    Returns
    -------
    pandas.DataFrame
        The settings, ``seed``, the results and ``error``, which is empty (NA) unless the call
        failed. Single Brian quantities appear as plain numbers in SI units, and
        ``attrs["units"]`` names the unit of each such setting.

    Examples
    --------
    >>> def simulate(n_neurons, seed):
    ...     return lambda n_lags: {"features": n_neurons * n_lags}
    >>> table = sweep(simulate, {"n_neurons": [40, 80]}, seeds=1, readouts={"n_lags": [1, 5]})
    >>> table.drop(columns="error")
       n_neurons  n_lags  seed  features
    0         40       1     0        40
    1         40       5     0       200
    2         80       1     0        80
    3         80       5     0       400
    """
    if not callable(function):
        raise TypeError(f"function must be callable, not {function!r}.")
    n_jobs = worker_count(n_jobs)
    cells, seeds = _cells("grid", grid), _seeds(seeds)
    variants = [{}] if readouts is None else _cells("readouts", readouts)
    columns = _setting_names(cells, variants)
    n_results = len(cells) * len(seeds) * len(variants)
    within_limit("results", n_results, MAX_RESULTS, "Use a smaller grid or fewer seeds.")

    runs = [{**cell, "seed": seed} for cell in cells for seed in seeds]
    with open_checkpoint(checkpoint, function, runs, variants) as results:
        calls = [
            SweepCall(run, function, settings, missing, readouts is not None, columns)
            for run, settings in enumerate(runs)
            if (missing := {i: variants[i] for i in results.missing(run)})
        ]
        bar = progress_bar(None, "Sweep", total=len(runs), initial=len(runs) - len(calls))
        with bar, closing(_finished(calls, n_jobs)) as finished:
            for run, outcomes in finished:
                results.add(run, outcomes)
                bar.update()
        table = pd.DataFrame(
            {name: _plain(value) for name, value in (settings | variant).items()} | row
            for run, settings in enumerate(runs)
            for i, variant in enumerate(variants)
            for row in results.rows(run, i)
        )
    scores = [name for name in table if name not in (*columns, "error")]
    table = table.reindex(columns=[*columns, *scores, "error"]).astype({"error": "string"})
    table.attrs["units"] = {
        name: str(get_unit(value.dim))
        for settings in (*cells, *variants)
        for name, value in settings.items()
        if isinstance(value, Quantity)
    }
    if len(errors := table["error"].dropna()):
        warnings.warn(
            f"{len(errors)} of {n_results} calls failed; see the table's error column. "
            f"The first: {errors.iloc[0]}",
            RuntimeWarning,
            stacklevel=2,
        )
    return table


def _finished(calls: list[SweepCall], n_jobs: int | None) -> Generator[tuple[int, Outcomes]]:
    """Yield each call's outcomes as they arrive, also if a call takes its worker down with it."""
    waiting = {call.run: call for call in calls}
    suspects: deque[SweepCall] = deque()
    while waiting:
        batch = [suspects.popleft()] if suspects else list(waiting.values())
        # Batching would hold finished results back from the checkpoint.
        workers = worker_processes(n_jobs, return_as="generator_unordered", batch_size=1)
        try:
            for run, outcomes in workers(map(delayed(SweepCall.execute), batch)):
                del waiting[run]
                yield run, outcomes
        except Exception as error:
            if not isinstance(error, BrokenExecutor) and type(error).__name__ != "KilledWorker":
                raise
            if len(batch) == 1:
                call = waiting.pop(batch[0].run)
                yield call.run, dict.fromkeys(call.readouts, failure(error))
            else:
                # Any call that had been sent out may be to blame, so those now run one at a time.
                suspects.extend(c for c in batch[: workers.n_dispatched_tasks] if c.run in waiting)


def _plain(value: Any) -> Any:
    """A single NumPy value or Brian quantity as a Python one, which pandas can group by."""
    is_single = isinstance(value, np.generic | np.ndarray) and not value.ndim
    return np.asarray(value).item() if is_single else value


def _cells(name: str, grid: Any) -> list[Keywords]:
    """Every combination of a grid's values, with the last setting changing fastest."""
    parts = list(grid) if _is_several(grid) else [grid]
    cells: list[Keywords] = []
    for part in parts:
        if not isinstance(part, Mapping) or not all(isinstance(key, str) for key in part):
            raise TypeError(f"{name} must map names to values, as in {{'n_lags': [1, 5]}}.")
        axes = [list(values) if _is_several(values) else [values] for values in part.values()]
        if not all(axes):
            raise ValueError(f"{name}[{list(part)[axes.index([])]!r}] is empty. Give it a value.")
        size = len(cells) + np.prod([float(len(axis)) for axis in axes])
        within_limit("results", size, MAX_RESULTS, f"Put fewer values in {name}.")
        cells += [dict(zip(part, values, strict=True)) for values in product(*axes)]
    if not cells:
        raise ValueError(f"{name} is empty. Pass {{}} to run with no settings.")
    return cells


def _is_several(values: Any) -> bool:
    if isinstance(values, str | bytes | Mapping):
        return False
    return isinstance(values, Iterable) and getattr(values, "ndim", 1) > 0


def _seeds(seeds: Any) -> list[int]:
    if not _is_several(seeds):
        return list(range(whole_number("seeds", seeds, high=MAX_RESULTS)))
    seeds = [whole_number("Each of seeds", seed, low=0) for seed in seeds]
    if not seeds or len(set(seeds)) < len(seeds):
        raise ValueError(f"seeds must hold at least one seed, and none twice, not {seeds}.")
    return seeds


def _setting_names(cells: list[Keywords], variants: list[Keywords]) -> list[str]:
    """The table's first columns, each of which must have one meaning."""
    names = [
        name
        for grid in (cells, variants)
        for name in dict.fromkeys(name for settings in grid for name in settings)
    ]
    for name in names:
        if name in ("seed", "error") or names.count(name) > 1:
            raise ValueError(
                f"The table would have two columns named {name!r}. Use a name in only one of grid "
                "and readouts, and leave 'seed' and 'error' to sweep."
            )
    return [*names, "seed"]
