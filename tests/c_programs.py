"""Build and run exported C. With EXPORT_TARGET=cortex-a9 it is cross-compiled, and run in QEMU."""

import io
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

ON_ARM = os.environ.get("EXPORT_TARGET") == "cortex-a9"
STRICT = "-Wall -Wextra -pedantic -Werror"
SANITIZED = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
CORTEX_A9 = "-O3 -fno-math-errno -mcpu=cortex-a9 -mfpu=neon -static"


class Program:
    def __init__(self, model, folder, precision="double", *, flags=SANITIZED, main=None):
        """`main` is C that takes the place of the exported main.c."""
        if not ON_ARM and not (shutil.which("cc") and shutil.which("make")):
            pytest.skip("needs make and a C compiler")
        self.folder = model.export(folder, engine="c", precision=precision)
        if main:
            (self.folder / "main.c").write_text(main)
        self.command, options = [self.folder / "main"], [f"CFLAGS={STRICT} {flags}"]
        if ON_ARM:
            flags = flags.replace(SANITIZED, "")
            options = ["CC=arm-linux-gnueabihf-gcc", f"CFLAGS={STRICT} {flags} {CORTEX_A9}"]
            self.command = ["qemu-arm", "-cpu", "cortex-a9", *self.command]
        built = subprocess.run(["make", *options], cwd=self.folder, capture_output=True, text=True)
        assert built.returncode == 0, built.stderr[:3000]

    def run(self, text, *arguments):
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
        assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
        return done

    def table(self, rows, *arguments):
        """The answers to some text, or to rows of numbers."""
        done = self.run(rows if isinstance(rows, str) else as_text(rows), *arguments)
        assert done.returncode == 0, done.stderr
        return pd.read_csv(io.StringIO(done.stdout), header=None, keep_default_na=False)

    def __call__(self, rows, *arguments):
        return self.table(rows, *arguments).to_numpy(float)


def as_text(rows):
    return "".join(",".join(map(repr, row)) + "\n" for row in np.c_[rows].tolist())


def as_events(spikes, times, ahead=0.0):
    """The lines for `spikes`, with a question for each time once the spikes `ahead` have come."""
    names = spikes.names or range(spikes.n_neurons)
    lines = [(time + ahead, 0, f"{time!r}\n") for time in np.asarray(times).tolist()]
    for unit, time in zip(spikes.indices, spikes.times_.tolist(), strict=True):
        lines.append((time, 1, f"{time!r},{names[unit]}\n"))
    return "".join(text for *_, text in sorted(lines, key=lambda line: line[:2]))


def assert_equal(actual, expected, tolerance=1e-9):
    """Within `tolerance`, or that share of each column's largest value if that is less."""
    expected = np.asarray(expected).reshape(np.shape(actual))
    scale = np.minimum(np.abs(expected).max(axis=0), 1) + 1e-300
    np.testing.assert_allclose(actual / scale, expected / scale, rtol=0, atol=tolerance)
