import pytest
from random_networks import in_numpy


@pytest.fixture(autouse=True)
def without_compiling():
    with in_numpy():
        yield
