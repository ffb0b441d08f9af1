import os
import shutil
import subprocess
import sys
import threading
from functools import partial
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from brian2 import defaultclock, ms, mV, prefs
from sklearn.base import clone

from brian_tdsrc import ESN, Forecaster
from brian_tdsrc.search import fingerprint as module
from brian_tdsrc.search.fingerprint import fingerprints

SCRIPT = """
import dataclasses, functools
import numpy as np
from brian2 import NeuronGroup, TimedArray, ms, prefs, run
from brian_tdsrc import Forecaster, NeuronModel, SpikingReservoir
from sklearn.linear_model import Ridge

data = np.arange(3) * 11
model = Ridge(alpha=12)
unused = seed = seeds = half = 99
forecaster = Forecaster(SpikingReservoir(21, neuron=NeuronModel.lif()))
tau, gain, start, nested = 22 * ms, 23, 24, 25
drive = TimedArray([0, 26], dt=ms, name="drive")
equations = "dv/dt = (gain * drive(t) - v) / tau : 1"

def simulate():
    "One of the seeds."
    prefs.codegen.target = "numpy"
    group = NeuronGroup(1, equations)
    group.v = "start"
    run(ms)

    class Local:
        value = nested * 0.28

    return forecaster, dict(seed=1), simulate.scale

simulate.scale = 27

@functools.cache
def helper(n):
    return helper(n - 1) if n else 13

@dataclasses.dataclass
class Task:
    size: int
    offset = 14

    @property
    def half(self):
        return self.size / 15

    @staticmethod
    def name():
        return 16

task = Task(17)

def make(captured):
    def function(seed, default=18):
        total = sum(data[i] for i in range(19)) + helper(2) + task.half + captured
        simulate()
        return np.sin(total) + model.alpha + (seed in {"a", "b", "c"})
    return function

function = make(20)
"""


def fingerprint(function, **settings):
    return fingerprints(function, [settings])[0]


def of_script(text, **settings):
    namespace = {"__name__": "script"}
    exec(text, namespace)
    return fingerprint(namespace["function"], **settings)


@pytest.mark.quick_cases(8)
@pytest.mark.parametrize(
    ("old", "new"), [*((str(n), "7") for n in range(11, 29)), ("np.sin", "np.cos"), ('"c"', '"d"')]
)
def test_any_change_that_the_function_can_reach_counts(old, new):
    assert of_script(SCRIPT.replace(old, new)) != of_script(SCRIPT)


@pytest.mark.parametrize("n_lines", [1, 300])  # Python loads small numbers in another way
def test_comments_and_unrelated_code_do_not_count(n_lines):
    assert of_script("# A comment\n" * n_lines + SCRIPT.replace("99", "7")) == of_script(SCRIPT)


@pytest.mark.slow
def test_it_is_the_same_in_every_process():
    script = f"{SCRIPT}from brian_tdsrc.search.fingerprint import fingerprints\n"
    script += "print(fingerprints(function, [{}]))"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    )
    assert first == second


@pytest.mark.parametrize(
    "script",
    [
        "import outer\ndef function(): return outer.f()",
        "from outer import f\ndef function(): return f()",
        "def function():\n from outer import f\n return f()",
    ],
)
def test_the_users_modules_are_followed(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "outer.py").write_text("import inner\ndef f(): return inner.g()")
    found = []
    for value in (1, 1, 2):
        (tmp_path / "inner.py").write_text(f"def g(): return {value}")
        found.append(of_script(script))
        del sys.modules["outer"], sys.modules["inner"]
    assert found[0] == found[1] != found[2]


def test_a_global_that_only_a_setting_names_counts():
    script = "tau = 1\ndef function(equations): return equations"
    changed = script.replace("1", "2")
    assert of_script(script, equations="v / tau") != of_script(changed, equations="v / tau")
    assert of_script(script, equations="v / 10") == of_script(changed, equations="v / 10")


@pytest.mark.parametrize(
    "script",
    [
        "import config\ndef function(): return config.gain",
        "def function():\n import config\n return config.gain",
        "import config\ndef function(): return getattr(config, 'gain')",
        "import config\ndef read(m): return m.gain\ndef function(): return read(config)",
    ],
)
def test_a_value_that_is_set_in_a_module_counts(script, monkeypatch):
    config = ModuleType("config")
    monkeypatch.setitem(sys.modules, "config", config)
    found = [of_script(script) for config.gain in (1, 1, 2)]
    assert found[0] == found[1] != found[2]


def test_brians_time_step_and_preferences_count(monkeypatch):
    found = [of_script(SCRIPT)]
    step = defaultclock.dt_
    try:
        defaultclock.dt_ = 2 * step
        found.append(of_script(SCRIPT))
    finally:
        defaultclock.dt_ = step
    monkeypatch.setitem(prefs, "core.default_float_dtype", np.float32)
    assert len({*found, of_script(SCRIPT)}) == 3


def test_a_changed_kernel_template_counts(tmp_path, monkeypatch):
    found = []
    for i, addition in enumerate(["", "", "# changed"]):
        ignore = shutil.ignore_patterns("*.pyc")
        package = shutil.copytree(module._PACKAGE, tmp_path / str(i), ignore=ignore)
        with next(package.rglob("*.jinja")).open("a") as template:
            template.write(addition)
        with monkeypatch.context() as patch:
            patch.setattr(module, "_PACKAGE", package)
            found.append(fingerprint(print))
    assert found[0] == found[1] != found[2]


def test_a_library_that_changes_under_the_same_version_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_LIBRARIES", (*module._LIBRARIES, str(tmp_path)))
    found = []
    for i, value in enumerate([1, 1, 2]):
        (package := tmp_path / str(i) / "lab").mkdir(parents=True)
        (package / "__init__.py").write_text("__version__ = '1'\ndef f(): from . import cells")
        (package / "cells.py").write_text(f"gain = {value}")
        monkeypatch.syspath_prepend(package.parent)
        found.append(of_script("from lab import f as function"))
        del sys.modules["lab"]
    assert found[0] == found[1] != found[2]


def test_using_a_model_does_not_change_the_key():
    model = Forecaster(ESN(10), random_state=0)
    series = pd.Series(np.sin(np.arange(300) / 5))

    def function():
        return clone(model).fit(series).forecast(1).sum() * ms

    before = fingerprint(function)
    function()
    assert fingerprint(function) == before


def test_values_that_look_alike_differ():
    long = np.zeros(5000)
    values = [1, 1.0, True, "1", b"1", 1 * ms, 1 * mV, 0.001, [1], (1,), {1}, long]
    values += [np.where(np.arange(5000) == 2500, 1, long), partial(max, 1), partial(max, 2)]
    assert len(set(map(fingerprint, values))) == len(values)


def test_what_cannot_be_compared_is_refused():
    lock = threading.Lock()
    with pytest.raises(TypeError, match="inside the function"):
        fingerprint(lambda: lock)
