import gc
import os
import random
import signal
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

# Compiled kernels are kept between test runs, but out of the user's own cache.
os.environ.setdefault("BRIAN_TDSRC_CACHE", str(Path(__file__).parents[1] / ".kernel_cache"))
os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("CXXFLAGS", "-O0")  # most C++ programs here run for far less than their build

# A job in the background starts with Ctrl-C ignored, and some tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Generators without a seed take it from here, so that every run of a test is the same.
ENTROPY = random.Random(0)
np.random.bit_generator.randbits = ENTROPY.getrandbits


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    n_cases = Counter()
    for item in items:
        if quick := item.get_closest_marker("quick_cases"):
            n_cases[item.function] += 1
            if n_cases[item.function] > quick.args[0]:
                item.add_marker("slow")


@pytest.fixture
def optimised_cpp(monkeypatch):
    """Build C++ with the flags that users get."""
    monkeypatch.delenv("CXXFLAGS")


@pytest.fixture(autouse=True, scope="session")
def numpy_target():
    """Cython would compile for seconds in each test. The manual's examples and notebooks use it."""
    from brian2 import prefs  # only now, as Brian builds on the handler of Ctrl-C above

    prefs.codegen.target = "numpy"


@pytest.fixture(autouse=True, scope="module")
def repeatable_module():
    ENTROPY.seed(0)


@pytest.fixture(autouse=True, scope="module")
def quick_collections():
    """Brian and Numba collect garbage often, and each time would go through all compiled code."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def repeatable_test():
    ENTROPY.seed(0)


@pytest.fixture(autouse=True)
def without_brians_deprecations():
    """Brian calls deprecated names of pyparsing, which must not fail a test that bans warnings."""
    warnings.filterwarnings("ignore", category=DeprecationWarning, module=r"(brian2|pyparsing)\b")
