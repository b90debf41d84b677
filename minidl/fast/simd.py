"""Explicit vectors for Numba, and the few other machine operations that Python cannot spell.

A block is a small matrix held in registers: `rows` by `vectors` vectors of LANES float32 each.
Arithmetic on blocks broadcasts as NumPy's does, and is unrolled when the kernel is compiled.
Blocks are read from and written to flat arrays. Where a function takes `rows`, that is a tuple with
the offset of each row, or a single offset for a block of one row.
"""

import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from minidl.fast.cpu import CHECK_BOUNDS, FREE_MASKS, LANES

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


def _split(context: Any, builder: Any, kind: Any, value: Any) -> np.ndarray:
    """A block's vectors as an array of objects, so that NumPy can do the broadcasting."""
    if not isinstance(kind, Block):
        return np.full((1, 1), _splat(builder, context.cast(builder, value, kind, types.float32)))
    return np.array(cgutils.unpack_tuple(builder, value), object).reshape(kind.shape)


def _join(builder: Any, vectors: Any) -> Any:
    return cgutils.pack_array(builder, list(np.ravel(vectors)))


def _splat(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, I32(0))
    return builder.shuffle_vector(first, first, INTEGERS(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


# Arithmetic


def _elementwise(emit: Callable[..., Any], *kinds: Any, flags: bool = False) -> Typed:
    shape = np.broadcast_shapes((1, 1), *(kind.shape for kind in kinds if isinstance(kind, Block)))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = map(partial(_split, context, builder), signature.args, values)
        return _join(builder, [emit(builder, *vectors) for vectors in np.broadcast(*parts)])

    return Block(shape[0], shape[1], flags)(*kinds), generate


def _fma(builder: Any, *xyz: Any) -> Any:
    return _call(builder, f"llvm.fmuladd.v{LANES}f32", FLOATS, *xyz)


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
        return _join(builder, np.tile(_split(context, builder, value, values[2]), block.shape))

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
def sqrt(_: Any, x: Any) -> Typed:
    return _elementwise(lambda b, v: _call(b, f"llvm.sqrt.v{LANES}f32", FLOATS, v), x)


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
        return _join(builder, _split(context, builder, block, values[0])[chosen])

    return Block(len(range(block.shape[0])[chosen]), block.shape[1])(block, first, step), generate


@operation
def sliding_fma(_: Any, x: Any, w: Any, stride: Any, total: Any) -> Typed:
    """total[i] + Σⱼ x[i · stride + j] · w[j]: a window that slides down the rows of x."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        xs, ws, _, sums = map(partial(_split, context, builder), signature.args, values)
        pairs = sorted(
            (i * stride.literal_value + j, i, j) for i, j in np.ndindex(len(sums), len(ws))
        )
        for row, i, j in pairs:  # in the order of x, so that few of its rows are needed at once
            sums[i] = list(map(partial(_fma, builder), xs[row], ws[j], sums[i]))
        return _join(builder, sums)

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
        return _join(builder, rows)

    return square(square), generate


@operation
def keep_rolled(_: Any) -> Typed:
    """Stops the compiler unrolling the loop around it, which would push blocks out of registers."""

    def generate(context: Any, builder: Any, *_: Any) -> None:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        nothing.attributes.add("convergent")

    return types.void(), generate


# Memory


class _Memory:
    """Emits the reads and writes of one flat array."""

    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.array = context.make_array(kind)(context, builder, value)
        self.element = context.get_data_type(kind.dtype)
        self.vector = ir.VectorType(self.element, LANES)
        self.suffix = f"{self.element.intrinsic_name}.p0"

    def pointer(self, row: Any, at: Any, count: Any, unless: Any = cgutils.false_bit) -> Any:
        """The address of `count` entries from row + at, checked if MINIDL_CHECK_BOUNDS is set."""
        b = self.builder
        if CHECK_BOUNDS:
            first = b.add(row, at)
            past = b.icmp_signed(">", b.add(first, count), self.array.nitems)
            outside = b.or_(b.icmp_signed("<", first, I64(0)), past)
            with b.if_then(b.and_(outside, b.not_(unless)), likely=False):
                self.context.call_conv.return_user_exc(b, IndexError, ())
        return b.gep(b.gep(self.array.data, [row]), [at])

    def ways(self, count: Any, vectors: int) -> Iterator[list[Any]]:
        """Yields a mask for each vector, once in each branch: whole vectors, and partial ones."""
        b = self.builder

        def partial_masks() -> list[Any]:
            limit = _splat(b, b.trunc(_least(b, count, I64(vectors * LANES)), I32))
            lanes = np.arange(vectors * LANES).reshape(vectors, LANES).tolist()
            return [b.icmp_signed("<", INTEGERS(numbers), limit) for numbers in lanes]

        if FREE_MASKS:
            yield partial_masks()
            return
        with b.if_else(b.icmp_signed(">=", count, I64(vectors * LANES)), True) as (whole, part):
            with whole:
                yield [FLAGS([1] * LANES)] * vectors
            with part:
                yield partial_masks()

    def read(self, pointer: Any, masks: list[Any]) -> list[Any]:
        b, name = self.builder, f"llvm.masked.load.v{LANES}{self.suffix}"
        found = [
            _call(b, name, self.vector, address, I32(1), mask, self.vector(None))
            for address, mask in self._addresses(pointer, masks)
        ]
        return found if self.vector == FLOATS else [b.uitofp(one, FLOATS) for one in found]

    def write(self, pointer: Any, masks: list[Any], vectors: Any) -> None:
        b, name = self.builder, f"llvm.masked.store.v{LANES}{self.suffix}"
        for vector, (address, mask) in zip(vectors, self._addresses(pointer, masks), strict=True):
            value = vector if self.vector == FLOATS else b.fptosi(vector, self.vector)
            _call(b, name, ir.VoidType(), value, address, I32(1), mask)

    def _addresses(self, pointer: Any, masks: list[Any]) -> Iterator[tuple[Any, Any]]:
        for index, mask in enumerate(masks):
            address = self.builder.gep(pointer, [I64(index * LANES)])
            yield self.builder.bitcast(address, self.vector.as_pointer()), mask


def _least(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _offsets(builder: Any, rows: Any) -> list[Any]:
    return [rows] if rows.type == I64 else cgutils.unpack_tuple(builder, rows)


def _rows(kind: Any) -> tuple[int, Any]:
    """How many rows an argument names, and the type to pass it as."""
    return (len(kind), kind) if isinstance(kind, types.BaseTuple) else (1, types.intp)


def _loader(array: Any, rows: Any, vectors: Any, gaps: bool) -> Typed:
    height, rows = _rows(rows)
    block = Block(height, vectors.literal_value)
    width = block.shape[1] * LANES

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory, at, count = _Memory(context, builder, array, values[0]), values[2], values[3]
        pointers = []
        for row in _offsets(builder, values[1]):
            gap = builder.icmp_signed("<", row, I64(0)) if gaps else cgutils.false_bit
            pointer = memory.pointer(row, at, _least(builder, count, I64(width)), gap)
            if gaps:
                zeros = ir.ArrayType(memory.element, width)(None)
                blank = context.insert_unique_const(builder.module, "zeros", zeros)
                blank.align = 64
                pointer = builder.select(gap, builder.bitcast(blank, pointer.type), pointer)
            pointers.append(pointer)
        result = cgutils.alloca_once(builder, context.get_value_type(block))
        for masks in memory.ways(count, block.shape[1]):
            builder.store(_join(builder, [memory.read(one, masks) for one in pointers]), result)
        return builder.load(result)

    return block(array, rows, types.intp, types.intp, vectors), generate


@operation
def load(_: Any, array: Any, rows: Any, at: Any, count: Any, vectors: Any) -> Typed:
    """array[row + at :][:count] for each row, cut or filled with zeros to `vectors` vectors."""
    return _loader(array, rows, vectors, gaps=False)


@operation
def load_or_zeros(_: Any, array: Any, rows: Any, at: Any, count: Any, vectors: Any) -> Typed:
    """Like `load`, but a negative row reads as zeros."""
    return _loader(array, rows, vectors, gaps=True)


@operation
def broadcast(_: Any, array: Any, rows: Any, at: Any) -> Typed:
    """A column: array[row + at] for each row, repeated across a vector."""
    height, rows = _rows(rows)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, array, values[0])
        pointers = [memory.pointer(row, values[2], I64(1)) for row in _offsets(builder, values[1])]
        return _join(builder, [_splat(builder, builder.load(one)) for one in pointers])

    return Block(height, 1)(array, rows, types.intp), generate


def _storer(array: Any, rows: Any, block: Any, adding: bool) -> Typed:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        memory, at, count = _Memory(context, builder, array, values[0]), values[2], values[3]
        written = _least(builder, count, I64(block.shape[1] * LANES))
        lines = _split(context, builder, block, values[4])
        for masks in memory.ways(count, block.shape[1]):
            for index, row in list(enumerate(_offsets(builder, values[1])))[:: 1 if adding else -1]:
                wanted = builder.icmp_signed(">", values[5], I64(index)) if adding else None
                with builder.if_then(wanted or cgutils.true_bit, likely=True):
                    pointer, line = memory.pointer(row, at, written), lines[index]
                    if adding:
                        line = map(builder.fadd, memory.read(pointer, masks), line)
                    memory.write(pointer, masks, line)

    kinds = (array, _rows(rows)[1], types.intp, types.intp, block, *[types.intp] * adding)
    return types.void(*kinds), generate


@operation
def store(_: Any, array: Any, rows: Any, at: Any, count: Any, block: Any) -> Typed:
    """Write the first `count` entries of each row of the block to array[row + at :].

    Where an offset repeats, as in a tile that overhangs the end, the first of its rows is kept.
    """
    return _storer(array, rows, block, adding=False)


@operation
def add_to(_: Any, array: Any, rows: Any, at: Any, count: Any, block: Any, height: Any) -> Typed:
    """Like `store`, but adds the first `height` rows, one after another, so they may overlap."""
    return _storer(array, rows, block, adding=True)


@operation
def spaced(_: Any, first: Any, stop: Any, step: Any, height: Any) -> Typed:
    """(first · step, (first + 1) · step, ...): `height` offsets. Those from `stop` repeat the last."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        last = builder.sub(values[1], I64(1))
        rows = [builder.add(values[0], I64(i)) for i in range(height.literal_value)]
        return _join(builder, [builder.mul(_least(builder, i, last), values[2]) for i in rows])

    offsets = types.UniTuple(types.intp, height.literal_value)
    return offsets(types.intp, types.intp, types.intp, height), generate


@operation
def take(_: Any, table: Any, rows: Any, at: Any) -> Typed:
    """The tuple of table[row + at] for each row."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = _Memory(context, builder, table, values[0])
        pointers = [memory.pointer(row, values[2], I64(1)) for row in _offsets(builder, values[1])]
        return _join(builder, [builder.load(one) for one in pointers])

    return rows(table, rows, types.intp), generate


# What the thread pool needs


@operation
def atomic(_: Any, action: Any, array: Any, at: Any, value: Any) -> Typed:
    """Apply "add" or "xchg" to array[at], or just "read" it, in one step. Returns the old value."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = _Memory(context, builder, array, values[1]).pointer(I64(0), values[2], I64(1))
        if action.literal_value == "read":
            return builder.load_atomic(pointer, "acquire", 8, typ=I64)
        return builder.atomic_rmw(action.literal_value, pointer, values[3], "acq_rel")

    return types.int64(action, array, types.intp, types.int64), generate


@operation
def call(_: Any, address: Any, arguments: Any) -> Typed:
    """Call the C function at `address`, which takes a tuple's int64s and returns an int."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        kind = ir.FunctionType(I32, [I64] * len(arguments)).as_pointer()
        given = cgutils.unpack_tuple(builder, values[1], len(arguments))
        return builder.call(builder.inttoptr(values[0], kind), given)

    return types.int32(types.int64, types.unliteral(arguments)), generate


@operation
def bind(_: Any, arguments: Any) -> Typed:
    """Put a tuple where other threads can use it, for as long as the calling function runs.

    Returns (entry, place). `call(entry, (kernel, place, task))` then runs kernel(task, *arguments)
    for the address of a compiled kernel, and gives 1 if that raised, else 0.
    """
    kinds = (types.int64, *arguments)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = cgutils.alloca_once_value(builder, values[0])
        entry = ir.Function(builder.module, ir.FunctionType(I32, [I64] * 3), "entry")
        entry.linkage = "internal"
        inner, (address, stored, task) = ir.IRBuilder(entry.append_basic_block()), entry.args
        given = cgutils.unpack_tuple(inner, inner.load(inner.inttoptr(stored, place.type)))
        convention = context.call_conv
        kernel = inner.inttoptr(
            address, convention.get_function_type(types.none, kinds).as_pointer()
        )
        status, _ = convention.call_function(inner, kernel, types.none, kinds, [task, *given])
        inner.ret(inner.zext(status.is_error, I32))
        return _join(builder, [builder.ptrtoint(entry, I64), builder.ptrtoint(place, I64)])

    return types.UniTuple(types.int64, 2)(arguments), generate
