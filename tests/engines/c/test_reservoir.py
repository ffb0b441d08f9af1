"""A circuit printed as C, compiled under the sanitizers, against the fused engine."""

import subprocess

import numpy as np
import pytest
from c_cases import case, names
from numpy.testing import assert_allclose

from brian_tdsrc.engines.c.reservoir import reservoir_code
from brian_tdsrc.engines.fused.spiking import SpikingSimulation
from brian_tdsrc.spiking.circuit import Events

FLAGS = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsanitize=address,undefined"]
MAIN = """
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
typedef {real} real;
{code.struct}
{code.functions}
int main(void) {{
    static reservoir_state state;
    static real window[{circuit.n_inputs} + 1], features[{circuit.n_features}];
    int32_t spikes[200];
    int n_spikes, k;
    double value;
    reservoir_init(&state);
    while (scanf("%d", &n_spikes) == 1) {{
        for (k = 0; k < 2 * n_spikes && scanf("%lf", &value) == 1; k++) spikes[k] = value;
        for (k = 0; k < {circuit.n_inputs} && scanf("%lf", &value) == 1; k++) window[k] = value;
        reservoir_step(&state, window, features{spikes});
        for (k = 0; k < {circuit.n_features}; k++) printf("%.17g ", (double)features[k]);
        puts("");
    }}
    return spikes[0] & 0;
}}
"""


def run_in_c(folder, circuit, inputs, spikes, single=False, state=None):
    source = MAIN.format(
        real="float" if single else "double",
        code=reservoir_code(circuit, single, state),
        circuit=circuit,
        spikes=", spikes, n_spikes" * (circuit.spike_input is not None),
    )
    (folder / "main.c").write_text(source)
    subprocess.run(["cc", *FLAGS, "main.c", "-lm"], cwd=folder, check=True)
    rows, steps = np.divmod(spikes.steps, circuit.steps_per_sample)
    numbers = []
    for row, window in enumerate(inputs):
        pairs = np.column_stack([steps, spikes.cells])[rows == row]
        numbers += [len(pairs), *pairs.ravel(), *window]
    text = subprocess.check_output(folder / "a.out", input=" ".join(map(str, numbers)), text=True)
    return np.loadtxt(text.splitlines())


@pytest.mark.parametrize("name", names(["default"], 3))
def test_c_goes_on_from_the_fused_engines_state(name, tmp_path):
    circuit, inputs, spikes = case(name)
    simulation, cut = SpikingSimulation(circuit, np.zeros(1, int), 1), 3
    simulation.run(inputs[:cut], spikes=spikes)
    steps = spikes.steps - cut * circuit.steps_per_sample
    later = Events(steps[steps >= 0], spikes.cells[steps >= 0])
    ours = run_in_c(tmp_path, circuit, inputs[cut:], later, state=simulation.get_state())
    expected = simulation.run(inputs[cut:], record=["features"], spikes=later).features
    assert expected.any()
    assert_allclose(ours, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("name", ["default", pytest.param("lif_plastic", marks=pytest.mark.slow)])
def test_single_precision_keeps_time_after_a_month(name, tmp_path):
    circuit, inputs, spikes = case(name)
    simulation = SpikingSimulation(circuit, np.zeros(1, int), 1)
    state = simulation.get_state() | {"elapsed": 260_000_000}
    simulation.set_state(state)
    ours = run_in_c(tmp_path, circuit, inputs, spikes, single=True, state=state)
    expected = simulation.run(inputs, record=["features"]).features
    assert_allclose(ours, expected, atol=1e-3 * expected.max())
