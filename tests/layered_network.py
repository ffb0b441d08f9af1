"""A network whose synapses start and end on other synapses, as in models of glia and dopamine."""

from typing import Any, NamedTuple

import numpy as np
from brian2 import Network, NeuronGroup, Synapses, ms
from random_networks import in_numpy

from brian_tdsrc import from_brian

PLASTIC = """
dy/dt = -y / (4*ms) : 1 (clock-driven)
dw/dt = y * reward / (20*ms) : 1 (clock-driven)
dreward/dt = -reward / (6*ms) : 1 (clock-driven)
glio : 1
spill : 1
leak_post = 0.02 * y : 1 (summed)
"""


class Layered(NamedTuple):
    network: Network
    reservoir: Any
    output: list


@in_numpy()
def layered_network(n=11, engine="fused"):
    """Each set of synapses is named so that Brian runs it before those that it contacts."""
    rng = np.random.default_rng(0)

    def wired(source, target, n_synapses, name, model="", **options):
        synapses = Synapses(source, target, model, name=name, method="euler", **options)
        i, j = (rng.integers(len(side), size=n_synapses) for side in (source, target))
        synapses.connect(i=i, j=j)
        return synapses

    equations = "dv/dt = (drive + leak - v) / (5*ms) : 1\ndrive : 1\nleak : 1"
    cells = NeuronGroup(n, equations, "euler", threshold="v > 1", reset="v = 0", name="cells")
    cells.drive, cells.v = rng.uniform(1.5, 4, n), rng.random(n)
    glia = NeuronGroup(n + 2, "dc/dt = (sensed - c) / (3*ms) : 1\nsensed : 1", "euler", name="glia")
    release = "y += 1 - 0.1*glio\nv_post += w * (1 + spill)"
    plastic = wired(cells, cells[1:], 6 * n, "z", PLASTIC, on_pre=release, on_post="y *= 0.5")
    plastic.w, plastic.delay = rng.normal(0, 0.05, 6 * n), rng.integers(9, size=6 * n) * 0.1 * ms
    plastic.run_regularly("w = clip(w, -0.08, 0.08)", dt=1 * ms)
    fixed = wired(cells, cells, 3 * n, "y", "gain : 1", on_pre="v_post += 0.02 * gain")
    pulse = "reward_post += 0.3" + " + delay_post/second" * ("delay" in plastic.variables)  # 2.11
    dopamine = wired(cells[:4], plastic, 9 * n, "x", on_pre=pulse, delay=0.5 * ms)
    tagging = wired(cells, fixed, 4 * n, "w", on_pre="gain_post = 0.5*gain_post + N_incoming/3.0")
    sensing = wired(plastic, glia, 7 * n, "v", "sensed_post = y_pre + 1.0*i/N_pre : 1 (summed)")
    acting = wired(glia, plastic, 8 * n, "u", "size : 1\nglio_post = size*c_pre : 1 (summed)")
    between = wired(plastic, plastic, 5 * n, "t", "spill_pre = 0.1*y_post : 1 (summed)")
    growth = wired(cells, acting, 9 * n, "s", on_pre="size_post += 0.05")
    synapses = plastic, fixed, dopamine, tagging, sensing, acting, between, growth
    network, output = Network(cells, glia, synapses), [(cells, "v"), (glia, "c")]
    options = {"input_scale": 0.5, "sample_duration": 5 * ms, "engine": engine, "random_state": 0}
    reservoir = from_brian(network, input=(cells, "drive"), output=[cells, *output], **options)
    return Layered(network, reservoir, output)
