"""Several numbers that compiled code treats as one, in the processor's vector registers.

Left to itself, the compiler vectorises only some loops over cells, and guards each with checks
that a small network cannot afford. So kernels take cells side by side, as lanes (see access.py).
Lanes mix with plain numbers under ``+ - * /`` and comparisons. True is 1.0, and false is 0.0.
"""

import operator
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model

from .numba_internals import declare_signatures, get_or_insert_function, unpack_tuple

WIDTH = 8
VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INT32 = ir.IntType(32)
EACH_LANE = [_INT32(lane) for lane in range(WIDTH)]


class LanesType(types.Type):
    """Numba's name for `WIDTH` floats."""


LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))


def as_type(wanted: Any, context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """`value`, whose type is `kind`, as lanes or as a float. A plain number fills all lanes."""
    if kind == LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    if wanted != LANES:
        return number
    first = builder.insert_element(VECTOR(ir.Undefined), number, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, WIDTH)(0))


def assembled(builder: Any, numbers: Sequence[Any]) -> Any:
    """One vector from `WIDTH` numbers."""
    vector = ir.VectorType(numbers[0].type, WIDTH)(ir.Undefined)
    for lane, number in zip(EACH_LANE, numbers, strict=True):
        vector = builder.insert_element(vector, number, lane)
    return vector


@intrinsic
def bits(typing: Any, condition: Any) -> Any:
    """An integer with a bit for each lane, which is set where `condition` holds."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        holds = _holds(builder, as_type(LANES, context, builder, condition, values[0]))
        return builder.zext(builder.bitcast(holds, ir.IntType(WIDTH)), ir.IntType(64))

    return types.uint64(condition), build


@intrinsic
def lanewise(typing: Any, function: Any, operands: Any) -> Any:
    """Call a function of plain numbers on a tuple of `operands`, one lane after another."""
    result = _result_type(operands)
    plain = function.get_call_type(typing, (types.float64,) * len(operands), {})

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(operands, unpack_tuple(builder, values[1]), strict=True)
        arguments = [as_type(result, context, builder, *pair) for pair in pairs]
        call = context.get_function(function, plain)
        if result != LANES:
            return call(builder, arguments)
        by_lane = [[builder.extract_element(x, lane) for x in arguments] for lane in EACH_LANE]
        return assembled(builder, [call(builder, numbers) for numbers in by_lane])

    return result(function, operands), build


def _result_type(kinds: Any) -> Any:
    return LANES if LANES in kinds else types.float64


def _holds(builder: Any, condition: Any) -> Any:
    return builder.fcmp_unordered("!=", condition, condition.type(0.0))


def _define(function: Any, n_operands: int, instructions: Callable[..., Any], plain: bool) -> Any:
    """Teach Numba `function` on lanes, or on `plain` numbers too: its type, and then its code."""

    def signature_for(kinds: Any) -> Any:
        return _result_type(kinds)(*kinds) if plain or LANES in kinds else None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        operands = [as_type(signature.return_type, context, builder, *pair) for pair in pairs]
        return instructions(builder, *operands)

    declare_signatures(function, signature_for)
    for kinds in product([LanesType, types.Any], repeat=n_operands):
        if plain or LanesType in kinds:
            lower_builtin(function, *kinds)(build)
    return function


def _compiled(instructions: Callable[..., Any]) -> Any:
    """Turn ``instructions(builder, a, b)`` into a function that compiled code calls on (a, b)."""
    return _define(instructions, instructions.__code__.co_argcount - 1, instructions, plain=True)


@_compiled
def where(builder: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    return builder.select(_holds(builder, condition), if_true, if_false)


@_compiled
def power_of_two(builder: Any, x: Any) -> Any:
    """Two to the whole number in the lowest bits of `x`."""
    whole = ir.VectorType(ir.IntType(64), WIDTH) if x.type == VECTOR else ir.IntType(64)
    exponent = builder.add(builder.bitcast(x, whole), whole(1023))
    return builder.bitcast(builder.shl(exponent, whole(52)), x.type)


@_compiled
def exponent_of(builder: Any, x: Any) -> Any:
    """Two to the 52nd, plus the exponent in the bits of a positive `x`, which is 1023 for one."""
    whole = ir.VectorType(ir.IntType(64), WIDTH) if x.type == VECTOR else ir.IntType(64)
    exponent = builder.lshr(builder.bitcast(x, whole), whole(52))
    return builder.bitcast(builder.or_(exponent, whole(0x433 << 52)), x.type)


def _llvm_function(name: str) -> Any:
    def call(builder: Any, x: Any) -> Any:
        full_name = f"llvm.{name}.{f'v{WIDTH}' if x.type == VECTOR else ''}f64"
        kind = ir.FunctionType(x.type, [x.type])
        return builder.call(get_or_insert_function(builder.module, kind, full_name), [x])

    return _compiled(call)


fabs, ceil, floor, sqrt, trunc = map(_llvm_function, ["fabs", "ceil", "floor", "sqrt", "trunc"])


def _comparison(symbol: str) -> Callable[..., Any]:
    def compare(builder: Any, a: Any, b: Any) -> Any:
        test = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered  # as for NaN
        return builder.select(test(symbol, a, b), VECTOR(1.0), VECTOR(0.0))

    return compare


_OPERATORS = {
    operator.add: ir.IRBuilder.fadd,
    operator.sub: ir.IRBuilder.fsub,
    operator.mul: ir.IRBuilder.fmul,
    operator.truediv: ir.IRBuilder.fdiv,
    operator.lt: _comparison("<"),
    operator.le: _comparison("<="),
    operator.gt: _comparison(">"),
    operator.ge: _comparison(">="),
    operator.eq: _comparison("=="),
    operator.ne: _comparison("!="),
}
for _operator, _instructions in _OPERATORS.items():
    _define(_operator, 2, _instructions, plain=False)
_define(operator.neg, 1, ir.IRBuilder.fneg, plain=False)
