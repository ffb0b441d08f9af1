"""The text of the cells that ship, each as the arguments of a `NeuronModel`."""

from typing import Any

from brian2 import Hz, Mohm, ms, mV, nS, pA, pF

_SYNAPSE = {"tau_s": 6 * ms, "E": 0 * mV}


def _slope(v: str, current: str = "I_held") -> str:
    """The Izhikevich cell's dv/dt at the potential `v`."""
    return f"((k*({v} - v_r)*({v} - v_t) - u + {current} + s*(E - {v})) / C)"


IZHIKEVICH: dict[str, Any] = {
    "equations": f"""
        dv/dt = {_slope("v", "I_in")[1:-1]} : volt
        du/dt = (b*(v - v_r) - u) / tau_u : amp
        ds/dt = -s / tau_s : siemens
        I_in : amp
    """,
    "threshold": "v >= v_peak",
    "reset": "v = v_r; u += d",
    "parameters": {
        "C": 100 * pF,
        "k": 0.7 * nS / mV,
        "b": -2 * nS,
        "tau_u": 33.33 * ms,
        "v_r": -60 * mV,
        "v_t": -40 * mV,
        "v_peak": 30 * mV,
        "d": 1 * pA,
        **_SYNAPSE,
    },
    "initial": {"v": "v_r"},
}

# A step ends some time after v passed its peak. Simpson's rule gives that time, and the cell spends
# it again from the reset, so that neither its spikes nor its intervals are rounded to whole steps.
# The input saturates, so that an outlier in the data cannot blow up the integration.
INTERPOLATED_IZHIKEVICH: dict[str, Any] = {
    **IZHIKEVICH,
    "equations": IZHIKEVICH["equations"].replace("+ I_in", "+ I_held")
    + """    I_held = clip(I_in, -I_max, I_max) : amp
        spike_offset : second
    """,
    "parameters": {**IZHIKEVICH["parameters"], "I_max": 6000 * pA},
    "method": "rk4",
    "reset": f"""
        v_over = (v + v_peak) / 2
        slowness = (1/{_slope("v_peak")} + 4/{_slope("v_over")} + 1/{_slope("v")}) / 6
        late = clip((v - v_peak) * slowness, 0.001*dt, dt)
        spike_offset = dt - late
        u += d * (1 - late/tau_u)
        v_half = v_r + late/2 * {_slope("v_r")}
        v_end = 2*v_half - v_r
        v = v_r + late * ({_slope("v_r")} + 4*{_slope("v_half")} + {_slope("v_end")}) / 6
        u += late * b * (v_half - v_over) / tau_u
    """,
}

IZHIKEVICH_EI: dict[str, Any] = {
    **IZHIKEVICH,
    "equations": IZHIKEVICH["equations"].replace("s*(E - v)", "s*(E - v) + s_inh*(E_inh - v)")
    + "    ds_inh/dt = -s_inh / tau_inh : siemens\n",
    "parameters": {**IZHIKEVICH["parameters"], "tau_inh": 6 * ms, "E_inh": -80 * mV},
    "inhibitory_variable": "s_inh",
}

# A linear leak would let the reservoir's negative currents pull v down to -300 mV. So in the next
# two cells, I_floor cancels whatever part of the input would hold the cell below v_min.
LIF: dict[str, Any] = {
    "equations": """
        dv/dt = (g_L*(v_r - v) + I_in + I_floor + s*(E - v)) / C : volt (unless refractory)
        ds/dt = -s / tau_s : siemens
        I_floor = clip(g_L*(v_min - v_r) - I_in, 0*amp, inf*amp) : amp
        I_in : amp
    """,
    "threshold": "v >= v_t",
    "reset": "v = v_r",
    "refractory": "tau_ref",
    "parameters": {
        "C": 200 * pF,
        "g_L": 10 * nS,
        "v_r": -70 * mV,
        "v_t": -50 * mV,
        "v_min": -90 * mV,
        "tau_ref": 2 * ms,
        **_SYNAPSE,
    },
    "initial": {"v": "v_r"},
}

# Every current pulls v towards a potential of v_min or more. Exponential Euler steps never
# overshoot that, however large the conductances grow. Without the Poisson background, a slow
# network with no input would fire in synchronous bursts.
CORTICAL: dict[str, Any] = {
    **LIF,
    "equations": """
        dv/dt = (g_L*(E_L - v) + I_in + I_floor + s*(E - v) + s_inh*(E_inh - v)) / C : volt (unless refractory)
        ds/dt = -s / tau_s + background : siemens
        ds_inh/dt = -s_inh / tau_inh : siemens
        background = background_weight * int(rand() < background_rate*dt) / dt : siemens/second (constant over dt)
        I_floor = clip(g_L*(v_min - E_L) - I_in, 0*amp, inf*amp) : amp
        I_in : amp
    """,  # noqa: E501
    "method": "exponential_euler",
    "parameters": {
        **LIF["parameters"],
        "E_L": -70 * mV,
        "v_r": -60 * mV,
        "v_min": -85 * mV,
        "tau_s": 5 * ms,
        "tau_inh": 10 * ms,
        "E_inh": -80 * mV,
        "background_rate": 100 * Hz,
        "background_weight": 1.5 * nS,
    },
    "initial": {"v": "v_r + rand()*(v_t - v_r)"},
    "inhibitory_variable": "s_inh",
}

# Maass, Natschlaeger and Markram (2002). Inhibitory cells pause for 2 ms.
MAASS: dict[str, Any] = {
    "equations": """
        dv/dt = (R*I_in - v) / tau_m : volt (unless refractory)
        tau_ref : second (constant)
        I_in : amp
    """,
    "threshold": "v > v_t",
    "reset": "v = v_r",
    "refractory": "tau_ref",
    "method": "exact",
    "parameters": {"R": 1 * Mohm, "tau_m": 30 * ms, "v_t": 15 * mV, "v_r": 13.5 * mV},
    "initial": {
        "v": "v_r + rand()*(v_t - v_r)",
        "tau_ref": "3*ms - int(i + 0.5 > excitatory_share*N)*ms",
    },
}

ADEX: dict[str, Any] = {
    "equations": """
        dv/dt = (g_L*(E_L - v) + g_L*Delta_T*exp((v - v_t)/Delta_T) - u + I_in + I_floor + s*(E - v)) / C : volt
        du/dt = (a*(v - E_L) - u) / tau_u : amp
        ds/dt = -s / tau_s : siemens
        I_floor = clip(g_L*(v_min - E_L) - I_in, 0*amp, inf*amp) : amp
        I_in : amp
    """,  # noqa: E501
    "threshold": "v >= v_peak",
    "reset": "v = v_r; u += d",
    "parameters": {
        "C": 200 * pF,
        "g_L": 10 * nS,
        "E_L": -70 * mV,
        "v_t": -50 * mV,
        "Delta_T": 2 * mV,
        "a": 2 * nS,
        "tau_u": 30 * ms,
        "v_r": -58 * mV,
        "v_min": -90 * mV,
        "v_peak": -40 * mV,
        "d": 10 * pA,
        **_SYNAPSE,
    },
    "initial": {"v": "E_L"},
}


def latency(smooth: bool) -> dict[str, Any]:
    """A leaky cell that fires once in each sample, and the sooner the more current it gets.

    The reset finds the time of the crossing from the exact solution for a constant current, with
    the current in the middle of the overshoot. `efficacy` is what a synaptic current would have
    decayed to in that time. So neither the spike nor its effect is rounded to a whole step.
    """

    def current(synaptic: str) -> str:
        if not smooth:
            return f"clip(I_in + {synaptic}, I_low, I_high)"
        return f"I_low + (I_high - I_low) / (1 + exp(2 - 4*(I_in + {synaptic} - I_low) / (I_high - I_low)))"  # noqa: E501

    return {
        "equations": f"""
            dv/dt = (g_L*(v_r - v) + I_soma) / C : volt (unless refractory)
            ds/dt = -s / tau_s : amp
            I_soma = {current("s")} : amp
            I_in : amp
            spike_offset : second
            efficacy : 1
        """,
        "threshold": "v >= v_t",
        "reset": f"""
            roughly_late = C * (v - v_t) / (I_soma - g_L*((v + v_t)/2 - v_r))
            I_mean = {current("s*exp(roughly_late / (2*tau_s))")}
            late = clip(C/g_L * log((I_mean - g_L*(v_t - v_r)) / (I_mean - g_L*(v - v_r))), 0.000001*dt, dt)
            spike_offset = dt - late
            efficacy = exp(-late / tau_s)
            v = v_r
        """,  # noqa: E501
        "refractory": "timestep(t, dt) % timestep(sample_duration, dt) > 0",
        "method": "rk4",
        "parameters": {
            "C": 200 * pF,
            "g_L": 10 * nS,
            "v_r": -70 * mV,
            "v_t": -50 * mV,
            "I_low": 450 * pA,
            "I_high": 2000 * pA,
            "tau_s": 100 * ms,
        },
        "initial": {"v": "v_r"},
    }
