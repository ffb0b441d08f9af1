"""Small Brian networks, put together at random from every part that `from_brian` copies.

Without noise they are deterministic, whatever the order of their synapses. No threshold or branch
is met exactly, so a difference in rounding does not change a spike within a short run.
"""

from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from brian2 import (
    Hz,
    Network,
    NeuronGroup,
    PoissonGroup,
    PoissonInput,
    SpikeGeneratorGroup,
    SpikeMonitor,
    Synapses,
    TimedArray,
    linked_var,
    ms,
    mV,
    prefs,
)

from brian_tdsrc.importing import copy_network

DT = 0.25 * ms
CYCLE = 3 * ms  # every clock ticks at its multiples, so it can serve as a sample
METHODS = ["exact", "euler", "rk2", "rk4", "exponential_euler", "heun", "milstein", None]


class RandomNetwork(NamedTuple):
    network: Network
    namespace: dict[str, Any]
    input: tuple[Any, str]
    output: list[Any]
    unit: Any  # of the input, for which about one unit is a moderate drive
    parts: set[str]  # the optional parts that it has


@contextmanager
def in_numpy():
    """Keep Brian from compiling anything."""
    before, prefs.codegen.target = prefs.codegen.target, "numpy"
    try:
        yield
    finally:
        prefs.codegen.target = before


@in_numpy()
def run_in_numpy(network, duration, namespace):
    network.run(duration, namespace=namespace)


@in_numpy()
def random_network(seed, *, noise=False, scale=1):
    """A network with its namespace, an input and an output. Some have run before.

    Its groups have `scale` times 6 to 14 cells.
    """
    return _Builder(seed, noise, scale).build()


def circuit_of(made):
    circuit = copy_network(made.network, made.input, made.output, made.namespace)
    weights = np.linspace(-0.3, 0.4, circuit.drive.cells.size)[None] * float(made.unit)
    return replace(
        circuit,
        drive=circuit.drive._replace(weights=weights),
        steps_per_sample=round(float(CYCLE) / circuit.dt),
        filter_tau=0.004,
        filter_stages=2,
    )


class _Builder:
    def __init__(self, seed, noise, scale):
        self.rng, self.noise, self.scale = np.random.default_rng(seed), noise, scale
        self.parts, self.objects = set(), []
        self.unit, self.dim = (mV, "volt") if self.has("units", 0.6) else (1.0, "1")
        self.several_clocks = self.has("several clocks", 0.3)
        self.tells_time = self.has("time", 0.5)
        rng, unit = self.rng, self.unit
        self.namespace = {
            "unit": unit,
            "tau": rng.uniform(5, 9) * ms,
            "tau_g": rng.uniform(2, 4) * ms,
            "tau_trace": rng.uniform(10, 20) * ms,
            "rest": rng.uniform(-0.1, 0.1) * unit,
            "jump": rng.uniform(0.02, 0.05) * unit,
            "modulus": 3,
            "wave": TimedArray(rng.uniform(0, 0.3, 12) * unit, dt=2 * CYCLE),
            "waves": TimedArray(rng.uniform(0, 0.3, (12, 16 * scale)) * unit, dt=2 * CYCLE),
        }

    def has(self, part, chance=0.3):
        if self.rng.random() < chance:
            self.parts.add(part)
            return True
        return False

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def step(self):
        return DT * self.pick([1, 2, 3]) if self.several_clocks else DT

    def some_of(self, group):
        """The group or a subgroup. Brian cannot slice a group with an indexed link."""
        is_indexed = set(group.variables.indices.values()) - {"_idx", "0"}
        if is_indexed or isinstance(group, SpikeGeneratorGroup) or not self.has("subgroup", 0.4):
            return group
        return group[int(self.rng.integers(0, 3)) : len(group) - int(self.rng.integers(0, 3))]

    def build(self):
        cells = []
        for k in range(self.rng.integers(1, 4)):
            cells.append(self.cells(f"cells{k}", cells))
        sources = [*cells, *self.sources()]
        free_sums = [(group, name) for group in cells for name in ("total", "sent")]
        for k, source in enumerate([*sources, self.pick(cells)]):
            self.synapses(f"links{k}", source, self.pick(cells), free_sums)
        for group in cells:
            self.operations(group)
        network = Network(*self.objects)
        if self.has("monitor"):
            network.add(SpikeMonitor(cells[0]))
        has_run = self.has("has run", 0.4)
        if self.has("schedule", 0.15):
            middle = ["resets", "synapses"] if has_run else ["synapses", "resets"]
            order = ["thresholds", *middle] if has_run else [middle[0], "thresholds", middle[1]]
            network.schedule = ["start", "groups", *order, "end"]
        if has_run:
            run_in_numpy(network, int(self.rng.integers(3, 8)) * CYCLE, self.namespace)
        output = [self.some_of(group) for group in cells]
        if self.has("variable output"):
            output.append((self.some_of(cells[0]), self.pick(["v", "g", "leak"])))
        driven = self.some_of(self.pick(cells)), self.pick(["I", "I", "rest", "offset", "total"])
        return RandomNetwork(network, self.namespace, driven, output, self.unit, self.parts)

    def cells(self, name, earlier):
        rng, unit, dim = self.rng, self.unit, self.dim
        size, method = int(rng.integers(6, 15)) * self.scale, self.pick(METHODS)
        terms, reset, events = ["leak", "g", "I", "offset", "total"], ["v = reset_to"], {}
        lines = [
            f"dg/dt = -g/tau_g : {dim}",
            f"leak = rest - v : {dim}\ntilt = leak + jump*i/N : {dim}",
            f"I : {dim}" + self.pick(["", " (constant)"]),
            f"offset : {dim} (shared)",
            f"reset_to : {dim} (constant)",
            f"total : {dim}\nsent : 1\ncount : integer\nodd : boolean\npause : second (constant)",
        ]
        if self.has("integers"):
            reset += ["count += 1  # a comment", "odd = not odd"]
            terms.append("jump*int(odd) - jump*(count % modulus) + jump*(i // 2)/N")
        if self.has("adaptation"):
            lines.append(f"du/dt = -u/tau_trace : {dim}")
            terms.append("(-u)")
            reset += ["extra = jump + 0.1*u; u += extra"]
        if method not in ("exact", "exponential_euler") and self.has("nonlinear"):
            terms.append("0.1*unit*tanh(v/unit) + 0.05*unit*exp(-abs(g)/unit)")
        if self.has("constant over dt"):
            lines.append(f"held = 0.1*clip(v, 0*unit, 0.7*unit) : {dim} (constant over dt)")
            terms.append("held")
        if self.has("shared subexpression"):
            lines.append(f"lift = 2*jump : {dim} (shared)")
            terms.append("lift")
        if self.tells_time and self.has("timed array", 0.6):
            timed = self.pick(["wave(t)", "waves(t, i)", "jump*sin(t/tau)"])
            lines.append(f"timed = {timed} : {dim} (constant over dt)")
            terms.append("timed")
        if is_linked := bool(earlier) and self.has("link", 0.6):
            lines.append(f"other : {dim} (linked)\npartner : integer (constant)")
            terms.append("0.1*other")
        slope = f"({' + '.join(terms)})/tau"
        # Brian's NumPy code fails on noise beside an indexed link.
        if self.noise and not is_linked and self.has("white noise", 0.6):
            slope, method = f"{slope} + 0.1*unit*xi/sqrt(tau)", self.pick(["euler", "heun"])
        if self.noise and self.has("random reset"):
            reset.append("v -= jump*rand()")
        refractory = self.pick([False, 1.6 * ms, "pause", "g > 0.21*unit"])
        clamp = " (unless refractory)" if refractory is not False and rng.random() < 0.7 else ""
        if self.has("custom event"):
            events["high"] = "v > 0.83*unit"
        group = NeuronGroup(
            size,
            "\n".join([f"dv/dt = {slope} : {dim}{clamp}", *lines]),
            threshold="v > unit",
            reset="\n".join(reset),
            refractory=refractory,
            events=events,
            namespace={"tau": rng.uniform(5, 9) * ms} if self.has("own namespace") else None,
            dt=self.step(),
            order=int(rng.integers(-1, 2)) if self.has("order") else 0,
            name=name,
            **({"method": method} if method else {}),
        )
        group.v, group.I = rng.uniform(0, 1, size) * unit, rng.uniform(1.4, 2.6, size) * unit
        group.reset_to, group.offset = rng.uniform(-0.2, 0.2, size) * unit, 0.03 * unit
        group.pause = rng.uniform(0.6, 2.4, size) * ms
        if "high" in events and rng.random() < 0.7:
            group.run_on_event("high", "g -= 0.1*jump")
        if is_linked:
            self.link(group, self.pick(earlier))
        self.objects.append(group)
        return group

    def link(self, group, source):
        places = self.rng.integers(0, len(source), len(group))
        group.partner = places
        variable = self.pick(["g", "leak", "tilt", "offset", "I"])
        index = None if variable == "offset" else self.pick([places, "partner"])
        if variable in ("leak", "tilt"):
            self.parts.add("linked subexpression")
        group.other = linked_var(source, variable, index=index)

    def sources(self):
        sources, rng = [], self.rng
        if self.has("generator", 0.5):
            period = 4 * CYCLE if self.has("period", 0.5) else 0 * ms
            slots = rng.choice(5 * (12 if period else 80), 25, replace=False)
            times = (slots // 5 + 0.1) * ms
            options = {"period": period, "dt": self.step(), "name": "generator"}
            sources.append(SpikeGeneratorGroup(5, slots % 5, times, **options))
        if self.noise and self.has("poisson group", 0.6):
            rates = self.pick([rng.uniform(50, 150, 8) * Hz, "(50 + 10*i)*Hz"])
            sources.append(PoissonGroup(8, rates, dt=self.step(), name="poisson"))
        self.objects += sources
        return sources

    def synapses(self, name, whole_source, whole_target, free_sums):
        rng, dim = self.rng, self.dim
        source, target = self.some_of(whole_source), self.some_of(whole_target)
        lines = [f"w : {dim}" + self.pick(["", "", " (constant)", " (shared)"])]
        effect, on_pre, on_post = (
            self.pick(["w", "w", "jump", "w*(1 + i + j)/N_incoming/4"]),
            [],
            [],
        )
        if self.has("event-driven"):
            lines.append("dx/dt = (1 - x)/tau_trace : 1 (event-driven)")
            effect, on_pre = f"{effect}*x", ["x *= 0.7"]
        if lines[0] == f"w : {dim}" and self.has("plasticity", 0.5):
            lines.append("dbefore/dt = -before/tau_trace : 1 (event-driven)")
            on_pre.append("before += 0.1")
            on_post.append("w = clip(w + before*jump, -0.2*unit, 0.2*unit)")
        elif rng.spawn(1)[0].random() < 0.3:
            self.parts.add("postsynaptic increment")
            on_post.append("g_post -= 0.1*jump")
        if self.tells_time and self.has("spike times"):
            lines.append("latest : second")
            on_pre.append("latest = t")
            effect += "*(1 - 0.5*exp((latest - t)/tau))"
        if self.has("multisynaptic", 0.2):
            effect += "/(1 + number)"
        if self.has("reads cells"):
            effect += "*(1 + 0.1*I_post/unit)"
        if self.has("synaptic constant over dt", 0.15):
            lines.append("gate = 1 + 0.1*leak_post/unit : 1 (constant over dt)")
            effect += "*gate"
        if self.has("synaptic link", 0.15):
            lines.append(f"far : {dim} (linked)\nfar_cell : integer (constant)")
            effect += "*(1 + 0.1*far/unit)"
        if self.has("clock-driven", 0.4):
            lines.append("dy/dt = -y/tau_g : 1 (clock-driven)")
            on_pre.append("y += 0.5")
            for group, total, text in [
                (whole_target, "total", f"total_post = w*y : {dim} (summed)"),
                (whole_source, "sent", "sent_pre = y : 1 (summed)"),
            ]:
                if (group, total) in free_sums and self.has(f"summed {total}", 0.7):
                    free_sums.remove((group, total))
                    lines.append(text)
        if self.noise and self.has("failures"):
            effect += "*int(rand() < 0.7)"
        landing = self.pick(["g_post", "g", "v_post"])
        pathways = {"pre": "\n".join([f"{landing} += {effect}", *on_pre])}
        if self.has("named pathway"):
            pathways["late"] = "g_post -= 0.5*jump"
        event = "high" if "high" in source.events and self.has("event pathway", 0.5) else "spike"
        delays = self.pick(["none", "one", "each"])
        self.parts.add(f"delay {delays}")
        synapses = Synapses(
            source,
            target,
            "\n".join(lines),
            on_pre=pathways,
            on_post="\n".join(on_post) or None,
            on_event={"late": event},
            delay={"pre": 1.6 * ms} if delays == "one" else None,
            multisynaptic_index="number" if "number" in effect else None,
            method=self.pick(["exact", "euler", "rk2"]),
            dt=self.step(),
            name=name,
        )
        i, j = np.nonzero(rng.random((len(source), len(target))) < 0.4 / self.scale)
        i, j = np.append(i, 0), np.append(j, 1)
        shuffled = rng.permutation(len(i))
        synapses.connect(i=i[shuffled], j=j[shuffled], n=2 if "number" in effect else 1)
        size = len(synapses)
        synapses.w = rng.uniform(-0.1, 0.1, None if "shared" in lines[0] else size) * self.unit
        if "*x" in effect:
            synapses.x = 1
        if "far" in effect:
            synapses.far_cell = rng.integers(0, len(whole_target), size)
            synapses.far = linked_var(whole_target, "I", index="far_cell")
        if delays == "each":
            synapses.pre.delay = rng.uniform(0, 4, size) * ms
        if "late" in pathways:
            synapses.late.delay = rng.uniform(2, 5, size) * ms
        if on_post and self.has("post delay"):
            synapses.post.delay = rng.uniform(0, 2, size) * ms
        if self.has("moved pathway", 0.15):
            synapses.pre.when = "after_resets"
        if lines[0] == f"w : {dim}" and self.has("synaptic operation"):
            synapses.run_regularly("w *= 0.99", dt=CYCLE, name=f"{name}_decay")
        if self.has("inactive", 0.1):
            synapses.active = False
        self.objects.append(synapses)

    def operations(self, group):
        if self.has("operation", 0.4):
            when, dt = self.pick(["start", "before_thresholds", "end"]), self.pick([DT, CYCLE])
            code = "g += jump*(1 + i)/N*dt/ms"
            self.some_of(group).run_regularly(code, dt=dt, when=when, name=f"{group.name}_push")
        if self.has("shared operation", 0.2):
            group.run_regularly("offset = 0.9*offset + 0.1*jump", name=f"{group.name}_drift")
        if self.noise and self.has("poisson input", 0.6):
            size, weight = self.pick([(10, 0.02 * self.unit), (2000, "jump/200")])
            self.objects.append(PoissonInput(self.some_of(group), "g", size, 40 * Hz, weight))
