import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
from brian_tdsrc.readout import DelayReadout
from brian_tdsrc.readout.online import RecursiveReadout
from brian_tdsrc.readout.ridge import solve

x = np.random.default_rng(0).normal(size=(60, 2400))
readout = DelayReadout(n_lags=1, alpha=1.0).fit(x, x[:, 0])
moments, online = readout.moments_, RecursiveReadout.start(readout)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 30 * 2**20, resource.RLIM_INFINITY))
for call in [
    lambda: DelayReadout(n_lags=8, alpha=1.0).fit(x, x[:, 0]),
    lambda: moments.merged(moments),
    lambda: solve(moments, [1.0]),
    lambda: RecursiveReadout.start(readout),
    lambda: online.copy(),
    lambda: [online.update(x[0], 0.0) for online.fade in [0.1]],
]:
    try:
        call()
    except MemoryError as error:
        print(error)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_a_readout_that_is_too_large_names_its_size_and_the_remedy():
    messages = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    assert len(messages) == 6
    assert "2.75 GiB" in messages[0] and "19201" in messages[0]
    for message in messages:
        assert "iB for an array" in message
        assert message.count("Use fewer neurons, lags or powers.") == 1
