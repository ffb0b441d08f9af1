"""Time this package and its peers on the same work: python benchmarks/speed.py [GROUP ...]

Each row first checks that the results agree. Run it on an idle machine.
"""

import argparse
import os
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import brian2
import matplotlib.pyplot as plt
import numpy as np
import speed_examples
import speed_features
import speed_rates
import speed_spiking
from timing import print_header

GROUPS = {
    "engines": speed_spiking.engines,
    "examples": speed_examples.examples,
    "trials": speed_examples.trials,
    "closed-loop": speed_spiking.closed_loop,
    "new-process": speed_spiking.new_process,
    "sweep": speed_spiking.sweeps,
    "esn": speed_rates.echo_state_networks,
    "streaming": speed_rates.streaming,
    "readout": speed_rates.readout,
    "interfaces": speed_features.interfaces,
}


def plot_scaling(times: dict, path: Path) -> None:
    figure, axes = plt.subplots(figsize=(5.5, 3.6), layout="constrained")
    ours, peer = np.transpose(list(times.values())) * 1e6
    axes.loglog(list(times), peer, "s--", color="#E69F00", label="Brian2 C++ standalone")
    axes.loglog(list(times), ours, "o-", color="#0072B2", label="brian_tdsrc, fused")
    axes.set(xlabel="Neurons", ylabel="Time for one step (µs)")
    axes.legend()
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of {', '.join(GROUPS)}")
    parser.add_argument(
        "--rows",
        type=re.compile,
        default="",
        metavar="PATTERN",
        help="run only the rows whose names match this regular expression, as in '80 neurons, one'",
    )
    parser.add_argument("--plot", type=Path, help="where to draw the engines' scaling")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"there is no group {min(unknown)!r}. Choose from {', '.join(GROUPS)}.")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # new processes should start as a user's do
    brian2.BrianLogger.log_level_error()
    warnings.simplefilter("ignore")
    print_header("Work", "Ours", "Peer", "Speed-up")
    with TemporaryDirectory() as folder:
        for name in arguments.groups or GROUPS:
            result = GROUPS[name](Path(folder), lambda work: bool(arguments.rows.search(work)))
            if name == "engines" and arguments.plot and result:
                plot_scaling(result, arguments.plot)
