"""A network in plain Brian learns to generate a sine, at runtime and in C++ standalone."""

import numpy as np
import pytest
from brian2 import (
    Hz,
    Network,
    NeuronGroup,
    SpikeMonitor,
    StateMonitor,
    Synapses,
    linked_var,
    ms,
    mV,
    nS,
    pA,
    second,
)

from brian_tdsrc.engines.brian.devices import private_device
from brian_tdsrc.objects.rate_filter import RateFilter
from brian_tdsrc.objects.readout_group import ReadoutGroup
from brian_tdsrc.readout.delay_readout import DelayReadout
from brian_tdsrc.spiking.rates import filter_spikes

STEPS, SAMPLE, PERIOD = 35, 17.5 * ms, 16
FILTER = {"tau": 6 * ms, "stages": 3, "dt": SAMPLE}
SINE = np.sin(2 * np.pi * np.arange(7000) / PERIOD)
N_TRAINING = 400


class OwnNetwork:
    def __init__(self, readout):
        rng, n = np.random.default_rng(0), 60
        cells = NeuronGroup(
            n,
            """
            dv/dt = (10*nS*(-70*mV - v) - g_e*v + g_i*(-80*mV - v) + I) / (200*pF) : volt
            dg_e/dt = -g_e / (5*ms) : siemens
            dg_i/dt = -g_i / (10*ms) : siemens
            I = bias + gain * feedback : amp
            bias : amp
            gain : amp
            feedback : 1 (linked)
            """,
            threshold="v > -50*mV",
            reset="v = -65*mV",
            method="euler",
        )
        cells.v = -70 * mV
        cells.bias, cells.gain = rng.uniform(200, 700, n) * pA, rng.uniform(-400, 400, n) * pA
        pre, post = np.nonzero(rng.random((n, n)) < 0.1)
        excitation = Synapses(cells, cells, on_pre="g_e += w", namespace={"w": 0.3 * nS})
        inhibition = Synapses(cells, cells, on_pre="g_i += w", namespace={"w": 2 * nS})
        excitation.connect(i=pre[pre < 48], j=post[pre < 48])
        inhibition.connect(i=pre[pre >= 48], j=post[pre >= 48])

        self.rates = RateFilter(cells, **FILTER)
        self.part = RateFilter(cells[10:20], when="end", **FILTER)
        self.loop = ReadoutGroup(readout, self.rates, teacher=SINE)
        cells.feedback = linked_var(self.loop, "y")
        self.spikes, self.fed = SpikeMonitor(cells), StateMonitor(cells, "feedback", 0)
        self.network = Network(cells, excitation, inhibition, vars(self))

    def train(self, readout):
        return readout.fit(self.rates.rates[: N_TRAINING - 1], SINE[1:N_TRAINING])

    def spikes_before(self, time):
        early = self.spikes.t < time
        return list(zip(self.spikes.i[early], self.spikes.t_[early], strict=True))

    def quality(self):
        """The amplitude and the period of the output in 300 closed-loop samples."""
        output = self.fed.feedback[0, ::STEPS][N_TRAINING : N_TRAINING + 300]
        return output.std() * np.sqrt(2), 2**14 / np.abs(np.fft.rfft(output, 2**14)).argmax()


@pytest.mark.slow
def test_the_closed_loop_is_the_same_at_runtime_and_in_standalone(tmp_path):
    readout = DelayReadout(n_lags=4, lag_step=2, alpha=1e-3)
    with private_device("runtime", 0.0005):
        live = OwnNetwork(readout)
        live.network.store()
        live.network.run(N_TRAINING * SAMPLE)
        live.loop.set_readout(live.train(readout), closed_from=N_TRAINING * SAMPLE)
        live.network.run(300 * SAMPLE)
        quality = live.quality()
        live.network.restore()
        live.loop.set_readout(readout, closed_from=0.3 * second)
        live.network.run(1 * second)
        short_run = live.spikes_before(1 * second)
    assert quality == pytest.approx((1, PERIOD), rel=0.03)

    with private_device("cpp_standalone", 0.0005) as device:
        built = OwnNetwork(DelayReadout(n_lags=4, lag_step=2))
        built.network.run(len(SINE) * SAMPLE)
        device.build(str(tmp_path))

        # Two clocks of Brian's drift apart from 64 s on. These 122 s have no late sample.
        np.testing.assert_array_equal(built.fed.feedback[0], np.repeat(SINE, STEPS))
        offline = filter_spikes(built.spikes, **FILTER) / Hz
        np.testing.assert_allclose(built.rates.rates / Hz, offline, atol=1e-7)
        np.testing.assert_allclose(built.part.rates / Hz, offline[:, 10:20], atol=1e-7)

        own = built.train(DelayReadout(n_lags=4, lag_step=2, alpha=1e-3))
        device.run(run_args=built.loop.run_args(own, closed_from=N_TRAINING * SAMPLE))
        assert built.quality() == pytest.approx(quality, rel=0.02)
        assert not np.array_equal(built.fed.feedback[0], np.repeat(SINE, STEPS))
        device.run(run_args=built.loop.run_args(readout, closed_from=0.3 * second))
        assert built.spikes_before(1 * second) == short_run and len(short_run) > 1000
