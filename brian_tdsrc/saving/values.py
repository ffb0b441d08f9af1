"""The kinds of plain value: containers, tables, quantities, sparse matrices and generators."""

from typing import Any

import numpy as np
import pandas as pd
from brian2 import Quantity
from brian2.units.fundamentalunits import get_or_create_dimension
from scipy import sparse

from ..checks import MAX_NEURONS, number, one_of, shaped, whole_number
from .codec import Kind, attributes, typed

_BASE_UNITS = ("m", "kg", "s", "A", "K", "mol", "cd")
_BIT_GENERATORS = ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")


def _quantity_fields(quantity: Quantity) -> dict[str, Any]:
    values = np.asarray(quantity)
    return {
        "value": values if values.ndim else values.item(),
        "dimensions": [quantity.dim.get_dimension(unit) for unit in _BASE_UNITS],
    }


def _quantity(value: Any, dimensions: list[float]) -> Quantity:
    exponents = [number("An exponent of a unit", power, -100, 100) for power in dimensions]
    dimension = get_or_create_dimension(**dict(zip(_BASE_UNITS, exponents, strict=True)))
    return Quantity(typed("A quantity", value, float, int, np.ndarray), dimension)


def _sparse_fields(matrix: Any) -> dict[str, Any]:
    by_column = matrix.format == "csc"
    packed = matrix if by_column else sparse.csr_array(matrix)
    fields = attributes("data", "indices", "indptr")(packed)
    return {"shape": list(matrix.shape), "by_column": by_column} | fields


def _sparse(shape: list[int], by_column: bool, data: Any, indices: Any, indptr: Any) -> Any:
    n_rows, n_columns = (whole_number("A matrix's side", n, 1, MAX_NEURONS) for n in shape)
    n_lines, width = (n_columns, n_rows) if by_column else (n_rows, n_columns)
    shaped("indptr", indptr, n_lines + 1, dtype=np.int64)
    shaped("indices", indices, int(indptr[-1]), dtype=np.int64)
    shaped("data", data, len(indices))
    # SciPy's compiled routines trust these, as do ours.
    if indptr[0] or (indptr[1:] < indptr[:-1]).any() or ((indices < 0) | (indices >= width)).any():
        raise ValueError("a sparse matrix has an index outside its shape.")
    layout = sparse.csc_array if by_column else sparse.csr_array
    return layout((data, indices, indptr), shape=(n_rows, n_columns))


def _table_fields(table: pd.DataFrame) -> dict[str, Any]:
    # pandas' own types, such as that of text, differ by release, so a list leaves them to it.
    values = [c.to_numpy() if isinstance(c.dtype, np.dtype) else list(c) for _, c in table.items()]
    return {"index": table.index, "columns": list(table.columns), "values": values}


def _table(index: pd.Index, columns: list[Any], values: list[Any]) -> pd.DataFrame:
    parts = [pd.Series(part, dtype=getattr(part, "dtype", None)) for part in values]
    return pd.DataFrame(dict(enumerate(parts))).set_axis(index).set_axis(columns, axis=1)


def _generator_fields(generator: np.random.Generator) -> dict[str, Any]:
    bits = generator.bit_generator
    # Child generators, from which weights are drawn, depend on the seed and not on the state.
    seed = attributes("entropy", "spawn_key", "n_children_spawned")(bits.seed_seq)
    return {"state": bits.state, **seed}


def _generator(state: dict[str, Any], entropy: Any, **spawning: Any) -> np.random.Generator:
    make = getattr(np.random, one_of("bit_generator", state["bit_generator"], _BIT_GENERATORS))
    seed = np.random.SeedSequence(
        entropy, spawn_key=spawning["spawn_key"], n_children_spawned=spawning["n_children_spawned"]
    )
    return np.random.Generator(_in_state(make(seed), state))


def _in_state(bits: Any, state: dict[str, Any]) -> Any:
    # NumPy reads from its buffers at these positions, unchecked.
    whole_number("pos", state["state"].get("pos", 0), 0, 624)
    whole_number("buffer_pos", state.get("buffer_pos", 0), 0, 4)
    bits.state = state
    return bits


def _random_state(state: dict[str, Any]) -> np.random.RandomState:
    return np.random.RandomState(_in_state(np.random.MT19937(), state))


VALUES = [
    Kind("tuple", tuple, lambda items: {"items": list(items)}, lambda items: tuple(items)),
    Kind(
        "range",
        range,
        attributes("start", "stop", "step"),
        lambda start, stop, step: range(start, stop, step),
    ),
    Kind("quantity", Quantity, _quantity_fields, _quantity, subclasses=True),
    Kind("sparse", (sparse.sparray, sparse.spmatrix), _sparse_fields, _sparse, subclasses=True),
    Kind("table", pd.DataFrame, _table_fields, _table),
    Kind("generator", np.random.Generator, _generator_fields, _generator),
    Kind(
        "random_state",
        np.random.RandomState,
        lambda generator: {"state": generator.get_state(legacy=False)},
        _random_state,
    ),
]
