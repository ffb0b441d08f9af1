"""The units of a series' values, as text that the `quantities` package can read."""

from functools import lru_cache
from typing import Any

_BRIAN_SYMBOLS = {"m^2 kg s^-3 A^-1": "V", "m^-2 kg^-1 s^3 A^2": "S", "s^-1": "Hz"}


def brian_units(quantity: Any) -> str | None:
    """The base unit in which a Brian quantity holds its numbers."""
    dimension = getattr(quantity, "dim", None)
    if dimension is None or dimension.is_dimensionless:
        return None
    return _BRIAN_SYMBOLS.get(str(dimension), str(dimension).replace(" ", "*"))


def conversion_factor(name: str, given: str | None, wanted: str | None) -> float:
    """What to multiply by to turn `given` units into `wanted` ones. Bare numbers stay as given."""
    if given is None or wanted is None or given == wanted:
        return 1.0
    refusal = ValueError(
        f"{name} is in {given}, which cannot be converted to {wanted}. Pass it in {wanted}."
    )
    # A factor cannot convert temperatures, whose scales have different zeros.
    if {given, wanted} & {"degC", "degF"}:
        raise refusal
    try:
        return _factor(given, wanted)
    except ImportError, LookupError, SyntaxError, ValueError:
        raise refusal from None


@lru_cache(maxsize=256)
def _factor(given: str, wanted: str) -> float:
    import quantities

    return float(quantities.Quantity(1.0, given).rescale(wanted).magnitude)
