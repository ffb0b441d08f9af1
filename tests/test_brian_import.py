"""The package's first use may be in any thread. Each test needs a new interpreter."""

import pickle
import subprocess
import sys

import pytest
from brian2 import ms

from brian_tdsrc import NeuronModel


def output_of(script):
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.split()


def in_a_thread(expression, before=""):
    """Also print whether Python's own Ctrl-C handler and exception hook are still in place."""
    return output_of(
        f"import pickle, signal, sys; from concurrent.futures import ThreadPoolExecutor; {before}\n"
        "hooks = lambda: (signal.getsignal(signal.SIGINT), sys.excepthook); earlier = hooks()\n"
        f"print(ThreadPoolExecutor().submit(lambda: {expression}).result(), hooks() == earlier)"
    )


@pytest.mark.slow
def test_a_public_name():
    rates = "__import__('brian_tdsrc').NeuronModel().method"
    assert in_a_thread(rates) == ["euler", "True"]


@pytest.mark.slow
def test_a_worker_thread_that_unpickles_one_of_our_objects():
    pickled = pickle.dumps(NeuronModel.izhikevich(interpolated=True))
    assert in_a_thread(f"pickle.loads({pickled!r}).method") == ["rk4", "True"]


@pytest.mark.slow
def test_a_worker_thread_that_meets_a_quantity_first():
    expression = f"float(pickle.loads({pickle.dumps(5 * ms)!r}))"
    assert in_a_thread(expression, before="import brian_tdsrc") == ["0.005", "True"]


def test_importing_the_package_is_light_and_leaves_the_main_thread_its_handler():
    script = (
        "import signal, sys, brian_tdsrc.cli\n"
        "print({'brian2', 'numba', 'numpy', 'unittest'} & sys.modules.keys() == set())\n"
        "import brian2; print(type(signal.getsignal(signal.SIGINT)).__module__)"
    )
    assert output_of(script) == ["True", "brian2"]
