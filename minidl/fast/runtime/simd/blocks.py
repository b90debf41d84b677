"""Blocks of vectors, and arithmetic on them."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from minidl.fast.runtime.cpu import LANES

Typed = tuple[Any, Callable[..., Any]]  # a signature, and the function that emits its instructions
operation: Callable[..., Any] = intrinsic(prefer_literal=True)

I32, I64 = ir.IntType(32), ir.IntType(64)
FLOATS, FLAGS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(1), LANES)
INTEGERS = ir.VectorType(I32, LANES)


class Block(types.Type):
    """The Numba type of a block; one of `flags` is the result of a comparison."""

    def __init__(self, rows: int, vectors: int, flags: bool = False) -> None:
        self.shape, self.flags = (rows, vectors), flags
        super().__init__(f"{'Flags' if flags else 'Block'}{rows}x{vectors}")


@register_model(Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Block) -> None:
        vector = FLAGS if kind.flags else FLOATS
        super().__init__(manager, kind, ir.ArrayType(vector, kind.shape[0] * kind.shape[1]))


def unpack(context: Any, builder: Any, kind: Any, value: Any) -> np.ndarray:
    """A block's vectors as an array of objects, so that NumPy can do the broadcasting."""
    if not isinstance(kind, Block):
        return np.full((1, 1), splat(builder, context.cast(builder, value, kind, types.float32)))
    return np.array(cgutils.unpack_tuple(builder, value), object).reshape(kind.shape)


def pack(builder: Any, vectors: Any) -> Any:
    return cgutils.pack_array(builder, list(np.ravel(vectors)))


def splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, I32(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _elementwise(emit: Callable[..., Any], *kinds: Any, flags: bool = False) -> Typed:
    shape = np.broadcast_shapes((1, 1), *(kind.shape for kind in kinds if isinstance(kind, Block)))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = map(partial(unpack, context, builder), signature.args, values)
        return pack(builder, [emit(builder, *vectors) for vectors in np.broadcast(*parts)])

    return Block(shape[0], shape[1], flags)(*kinds), generate


def _fma(builder: Any, *xyz: Any) -> Any:
    return call_llvm(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *xyz)


def _overload(function: Any, emit: Callable[..., Any], flags: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            if any(isinstance(kind, Block) for kind in kinds):
                return _elementwise(emit, *kinds, flags=flags)[0]

    for pair in ((Block, Block), (Block, types.Number), (types.Number, Block)):
        lower_builtin(function, *pair)(_elementwise(emit)[1])


_overload(operator.add, ir.IRBuilder.fadd)
_overload(operator.sub, ir.IRBuilder.fsub)
_overload(operator.mul, ir.IRBuilder.fmul)
_overload(operator.truediv, ir.IRBuilder.fdiv)
_overload(operator.lt, lambda builder, x, y: builder.fcmp_ordered("<", x, y), flags=True)
_overload(operator.gt, lambda builder, x, y: builder.fcmp_ordered(">", x, y), flags=True)
_overload(operator.ne, lambda builder, x, y: builder.fcmp_unordered("!=", x, y), flags=True)
_overload(operator.or_, ir.IRBuilder.or_, flags=True)
_overload(operator.and_, ir.IRBuilder.and_, flags=True)


@operation
def full(_: Any, rows: Any, vectors: Any, value: Any) -> Typed:
    """A block of one value."""
    block = Block(rows.literal_value, vectors.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return pack(builder, np.tile(unpack(context, builder, value, values[2]), block.shape))

    return block(rows, vectors, value), generate


@operation
def fma(_: Any, x: Any, y: Any, z: Any) -> Typed:
    """x · y + z."""
    return _elementwise(_fma, x, y, z)


@operation
def where(_: Any, flags: Any, x: Any, y: Any) -> Typed:
    """x where the comparison holds, else y."""
    return _elementwise(ir.IRBuilder.select, flags, x, y)


@operation
def anywhere(_: Any, flags: Any) -> Typed:
    """Whether a comparison holds in any lane."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        merged = reduce(builder.or_, unpack(context, builder, flags, values[0]).flat)
        return call_llvm(builder, f"llvm.vector.reduce.or.v{LANES}i1", ir.IntType(1), merged)

    return types.boolean(flags), generate


@operation
def sqrt(_: Any, x: Any) -> Typed:
    return _elementwise(lambda b, v: call_llvm(b, f"llvm.sqrt.v{LANES}f32", FLOATS, v), x)


@operation
def absolute(_: Any, x: Any) -> Typed:
    return _elementwise(lambda b, v: call_llvm(b, f"llvm.fabs.v{LANES}f32", FLOATS, v), x)


def _along_rows(emit: Callable[..., Any], block: Any) -> Typed:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        def folded(row: Any) -> Any:
            vector = reduce(partial(emit, builder), row)
            for bit in range(LANES.bit_length() - 1):  # each lane meets a partner, ever further off
                partners = INTEGERS([lane ^ 1 << bit for lane in range(LANES)])
                vector = emit(builder, vector, builder.shuffle_vector(vector, vector, partners))
            return vector

        return pack(builder, [folded(row) for row in unpack(context, builder, block, values[0])])

    return Block(block.shape[0], 1)(block), generate


@operation
def row_sums(_: Any, block: Any) -> Typed:
    """A column: the sum of each row, repeated across a vector."""
    return _along_rows(ir.IRBuilder.fadd, block)


@operation
def row_maxima(_: Any, block: Any) -> Typed:
    """A column: the largest value of each row, repeated across a vector."""
    return _along_rows(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y), block)


@operation
def low_bits_as_exponent(_: Any, x: Any) -> Typed:
    """2 ** (n − 127), where n is the whole number in the lowest bits of x."""
    return _elementwise(
        lambda b, v: b.bitcast(b.shl(b.bitcast(v, INTEGERS), INTEGERS([23] * LANES)), FLOATS), x
    )


@operation
def every(_: Any, block: Any, first: Any, step: Any) -> Typed:
    """block[first::step]."""
    chosen = slice(first.literal_value, None, step.literal_value)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return pack(builder, unpack(context, builder, block, values[0])[chosen])

    return Block(len(range(block.shape[0])[chosen]), block.shape[1])(block, first, step), generate


@operation
def sliding_fma(_: Any, x: Any, w: Any, stride: Any, total: Any) -> Typed:
    """total[i] + Σⱼ x[i · stride + j] · w[j]: a window that slides down the rows of x."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        xs, ws, _, sums = map(partial(unpack, context, builder), signature.args, values)
        pairs = sorted(
            (i * stride.literal_value + j, i, j) for i, j in np.ndindex(len(sums), len(ws))
        )
        for row, i, j in pairs:  # in the order of x, so that few of its rows are needed at once
            sums[i] = list(map(partial(_fma, builder), xs[row], ws[j], sums[i]))
        return pack(builder, sums)

    return total(x, w, stride, total), generate


@operation
def transposed(_: Any, square: Any) -> Typed:
    """The transpose of LANES rows of one vector: log₂(LANES) rounds of interleaving the halves."""
    half = LANES // 2
    orders = [INTEGERS([at + i // 2 + i % 2 * LANES for i in range(LANES)]) for at in (0, half)]

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rows = cgutils.unpack_tuple(builder, values[0])
        for _ in range(half.bit_length()):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(a, b, order) for a, b in pairs for order in orders]
        return pack(builder, rows)

    return square(square), generate


@operation
def keep_rolled(_: Any) -> Typed:
    """Stops the compiler unrolling the loop around it, which would push blocks out of registers."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        nothing.attributes.add("convergent")

    return types.void(), generate
