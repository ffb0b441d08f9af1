import pytest
from brian2 import start_scope


@pytest.fixture(autouse=True)
def own_scope():
    start_scope()
