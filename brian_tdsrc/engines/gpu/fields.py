"""The arrays and numbers that a kernel gets for each run, in the order of its struct ``Job``."""

from typing import Literal, NamedTuple

_C_TYPES = {
    "f8": "double",
    "i8": "long long",
    "u8": "unsigned long long",
    "i4": "int32_t",
    "u2": "uint16_t",
}


class Field(NamedTuple):
    """An array's type, and which way it travels between the computer's memory and the GPU's.

    One that is "common" goes there once for all runs of a circuit, and "scratch" never travels.
    """

    dtype: str
    way: Literal["common", "to GPU", "both ways", "from GPU", "scratch"]

    @property
    def c_type(self) -> str:
        return _C_TYPES[self.dtype]


STATE_POOLS = ("levels", "values", "words")
SCALARS = ("elapsed", "first_row", "log_every")
_NAMES = {
    Field("i8", "common"): "numbers",
    Field("f8", "common"): "fixed",
    Field("i4", "common"): "places",
    Field("u2", "common"): "shorts",
    Field("f8", "to GPU"): """inputs feedback_range coefficients passthrough intercept input_range
        correction_range linear""",
    Field("i8", "to GPU"): "input_delays delays powers stimulus log_places",
    Field("f8", "both ways"): "levels values input_ring feature_ring outputs log",
    Field("u8", "both ways"): "words n_spikes",
    Field("f8", "from GPU"): "features spike_times",
    Field("i8", "from GPU"): "spike_cells",
    Field("f8", "scratch"): "window seen partial_sums",
}
FIELDS = {name: field for field, names in _NAMES.items() for name in names.split()}
