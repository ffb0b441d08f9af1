"""Between lanes and contiguous arrays of floats or signed integers. No bounds are checked."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from .lanes import EACH_LANE, LANES, VECTOR, WIDTH, as_type, assembled
from .numba_internals import get_or_insert_function

CACHE_LINE = 64


def padded(values: Any) -> np.ndarray:
    """A copy with zeros after each row, up to a `padded_length`."""
    *shape, length = np.shape(values)
    result = np.zeros((*shape, padded_length(length)))
    result[..., :length] = values
    return result


def padded_length(n_cells: int, grain: int = WIDTH) -> int:
    """Room for whole groups of cells, and for one spare cell, whose index is `n_cells`."""
    return (n_cells // grain + 1) * grain


def aligned(values: np.ndarray) -> np.ndarray:
    """`values`, or a copy that starts on a cache line, so that no lanes straddle two."""
    if values.ctypes.data % CACHE_LINE == 0:
        return values
    room = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    copy = np.ndarray(values.shape, values.dtype, room.data, -room.ctypes.data % CACHE_LINE)
    copy[...] = values
    return copy


class Items:
    """Emits the instructions that reach an array's items, by their flat indices."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.data = context.make_array(kind)(context, builder, array).data
        self.item = context.get_data_type(kind.dtype)

    def at(self, index: Any, width: int = 0) -> Any:
        """A pointer to one item, or to a vector of `width`."""
        first = self.builder.gep(self.data, [index])
        vector = ir.VectorType(self.item, width)
        return self.builder.bitcast(first, vector.as_pointer()) if width else first

    def indices(self, start: Any, count: int) -> list[Any]:
        """Some items, to serve as indices."""
        places = [self.at(self.builder.add(start, start.type(k))) for k in range(count)]
        return [self.builder.zext(self.builder.load(place), start.type) for place in places]

    def to_lanes(self, items: Any) -> Any:
        return items if items.type == VECTOR else self.builder.sitofp(items, VECTOR)

    def from_lanes(self, kind: Any, value: Any) -> Any:
        lanes, wanted = (
            as_type(LANES, self.context, self.builder, kind, value),
            ir.VectorType(self.item, WIDTH),
        )
        return lanes if wanted == VECTOR else self.builder.fptosi(lanes, wanted)


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """``array.flat[start : start + WIDTH]``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = Items(context, builder, array, values[0])
        return items.to_lanes(builder.load(items.at(values[1], WIDTH), align=1))

    return LANES(array, types.uint64), build


@intrinsic
def store(typing: Any, array: Any, start: Any, value: Any) -> Any:
    """``array.flat[start : start + WIDTH] = value``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        items = Items(context, builder, array, values[0])
        builder.store(items.from_lanes(value, values[2]), items.at(values[1], WIDTH), align=1)

    return types.void(array, types.uint64, value), build


@intrinsic
def gather(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """``array[indices[start : start + WIDTH]]``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = Items(context, builder, array, values[0])
        places = Items(context, builder, indices, values[1]).indices(values[2], WIDTH)
        return items.to_lanes(assembled(builder, [builder.load(items.at(k)) for k in places]))

    return LANES(array, indices, types.uint64), build


@intrinsic
def prefetch(typing: Any, array: Any, indices: Any, start: Any) -> Any:
    """Start to bring into the cache what a `gather` with these arguments will need."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        items, whole = Items(context, builder, array, values[0]), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(8).as_pointer(), whole, whole, whole])
        hint = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, into_the_nearest_cache, as_data = whole(0), whole(3), whole(1)
        for place in Items(context, builder, indices, values[1]).indices(values[2], WIDTH):
            address = builder.bitcast(items.at(place), kind.args[0])
            builder.call(hint, [address, to_read, into_the_nearest_cache, as_data])

    return types.void(array, indices, types.uint64), build


@intrinsic
def look_up(typing: Any, array: Any, places: Any) -> Any:
    """``array[places]``, for whole numbers that are held in lanes or in one float."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = Items(context, builder, array, values[0])

        def item(place: Any) -> Any:
            value = builder.load(items.at(builder.fptosi(place, ir.IntType(64))))
            return context.cast(builder, value, array.dtype, types.float64)

        if places != LANES:
            return item(values[1])
        return assembled(builder, [item(builder.extract_element(values[1], k)) for k in EACH_LANE])

    return places(array, places), build


@intrinsic
def scatter(typing: Any, array: Any, indices: Any, start: Any, value: Any) -> Any:
    """``array[indices[start : start + WIDTH]] = value``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        items = Items(context, builder, array, values[0])
        places = Items(context, builder, indices, values[1]).indices(values[2], WIDTH)
        vector = items.from_lanes(value, values[3])
        for lane, place in zip(EACH_LANE, places, strict=True):
            builder.store(builder.extract_element(vector, lane), items.at(place))

    return types.void(array, indices, types.uint64, value), build


@intrinsic
def scatter_add(typing: Any, array: Any, indices: Any, start: Any, value: Any) -> Any:
    """``np.add.at(array, indices[start : start + WIDTH], value)``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        items = Items(context, builder, array, values[0])
        places = Items(context, builder, indices, values[1]).indices(values[2], WIDTH)
        vector = items.from_lanes(value, values[3])
        for lane, item in zip(EACH_LANE, map(items.at, places), strict=True):
            term = builder.extract_element(vector, lane)
            builder.store(builder.fadd(builder.load(item), term), item)

    return types.void(array, indices, types.uint64, value), build


@intrinsic
def numbered(typing: Any, start: Any) -> Any:
    """``np.arange(start, start + WIDTH)``"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = as_type(LANES, context, builder, types.int64, values[0])
        return builder.fadd(first, VECTOR([float(lane) for lane in range(WIDTH)]))

    return LANES(types.uint64), build


@intrinsic
def tail(typing: Any, array: Any, start: Any) -> Any:
    """``array[start:]``, but quicker to compile and to run, and with no true length."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        view = context.make_array(array)(context, builder, values[0])
        view.data = builder.gep(view.data, [values[1]])
        return view._getvalue()

    return array(array, types.uint64), build
