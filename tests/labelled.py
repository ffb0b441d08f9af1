"""One signal as objects of pandas, Neo and pynapple, at any start and in any units and order."""

import neo
import numpy as np
import pandas as pd
import pynapple as nap
import quantities as pq
from hypothesis import settings
from hypothesis import strategies as st

NAMES = np.array(["a", "b", "c"])
IN_MILLIVOLTS = {"uV": 1e-3, "mV": 1, "V": 1e3}
STEP = 0.004

forms = st.fixed_dictionaries(
    {
        "kind": st.sampled_from(["dates", "durations", "neo", "pynapple"]),
        "start": st.floats(0, 1e6),
        "order": st.permutations(range(3)),
        "units": st.sampled_from(list(IN_MILLIVOLTS)),
    }
)
seeded = settings(derandomize=True, deadline=None, max_examples=30)


def dressed(values, kind="neo", start=0.0, order=(0, 1, 2), units="mV", step=STEP):
    """The same millivolts, as another kind of object."""
    values, names = values[:, list(order)], NAMES[list(order)]
    seconds = start + step * np.arange(len(values))
    if kind == "neo":
        return neo.AnalogSignal(
            values / IN_MILLIVOLTS[units],
            units,
            sampling_period=1000 * step * pq.ms,
            t_start=start * pq.s,
            array_annotations={"channel_names": names},
        )
    if kind == "pynapple":
        return nap.TsdFrame(seconds, values, columns=names)
    index = pd.to_timedelta(seconds, unit="s")
    return pd.DataFrame(values, index + pd.Timestamp("2024") if kind == "dates" else index, names)
