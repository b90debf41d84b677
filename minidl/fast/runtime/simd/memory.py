"""Reading and writing blocks in flat arrays.

Where a function takes `rows`, that is a tuple with the offset of each row, or a single offset for a
block of one row.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from minidl.fast.runtime.cpu import CHECK_BOUNDS, FREE_MASKS, LANES
from minidl.fast.runtime.simd.blocks import (
    FLAGS,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    Block,
    Typed,
    call_llvm,
    operation,
    pack,
    splat,
    unpack,
)

Masks = dict[int, Any]  # which lanes to move, by the number of the vector within its row


class Memory:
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

    def ways(self, count: Any, vectors: int) -> Iterator[Masks]:
        """Yields the vectors to move and their masks, once in each branch that `count` can take."""
        b = self.builder

        def partial_masks() -> Masks:
            limit = splat(b, b.trunc(_least(b, count, I64(vectors * LANES)), I32))
            lanes = np.arange(vectors * LANES).reshape(vectors, LANES).tolist()
            return {i: b.icmp_signed("<", INTEGERS(one), limit) for i, one in enumerate(lanes)}

        if FREE_MASKS:
            yield partial_masks()
            return
        with b.if_else(b.icmp_signed(">=", count, I64(vectors * LANES)), True) as (whole, part):
            with whole:
                yield dict.fromkeys(range(vectors), FLAGS([1] * LANES))
            with part:
                yield from self._by_length(count, vectors) if LANES == 4 else [partial_masks()]

    def _by_length(self, count: Any, vectors: int) -> Iterator[Masks]:
        """NEON and SSE have no masks, so one that varies would cost a branch in every lane of
        every row. Here each length has a branch of its own, in which the mask is a constant."""
        b = self.builder
        for i in range(vectors):
            done = b.append_basic_block()
            switch = b.switch(_least(b, b.sub(count, I64(i * LANES)), I64(LANES)), done)
            for length in range(1, LANES + (i + 1 < vectors)):
                switch.add_case(I64(length), case := b.append_basic_block())
                b.position_at_end(case)
                yield {i: FLAGS([int(lane < length) for lane in range(LANES)])}
                b.branch(done)
            b.position_at_end(done)

    def read(self, pointer: Any, index: int, mask: Any) -> Any:
        """The vector that lies `index` vectors after `pointer`."""
        b, name = self.builder, f"llvm.masked.load.v{LANES}{self.suffix}"
        address = self._address(pointer, index)
        found = call_llvm(b, name, self.vector, address, I32(1), mask, self.vector(None))
        return found if self.vector == FLOATS else b.uitofp(found, FLOATS)

    def write(self, pointer: Any, index: int, mask: Any, vector: Any) -> None:
        b, name = self.builder, f"llvm.masked.store.v{LANES}{self.suffix}"
        value = vector if self.vector == FLOATS else b.fptosi(vector, self.vector)
        call_llvm(b, name, ir.VoidType(), value, self._address(pointer, index), I32(1), mask)

    def _address(self, pointer: Any, index: int) -> Any:
        address = self.builder.gep(pointer, [I64(index * LANES)])
        return self.builder.bitcast(address, self.vector.as_pointer())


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
        memory, at, count = Memory(context, builder, array, values[0]), values[2], values[3]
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
        nothing = pack(builder, [FLOATS(None)] * height)
        columns = [cgutils.alloca_once_value(builder, nothing) for _ in range(block.shape[1])]
        for masks in memory.ways(count, block.shape[1]):
            found = [[memory.read(one, *way) for way in masks.items()] for one in pointers]
            for i, column in zip(masks, zip(*found, strict=True), strict=True):
                builder.store(pack(builder, column), columns[i])
        found = [cgutils.unpack_tuple(builder, builder.load(column)) for column in columns]
        return pack(builder, np.transpose(found))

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
def prefetch(_: Any, array: Any, at: Any) -> Typed:
    """Start bringing array[at] into cache. This is only a hint, so `at` may lie past the end."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, values[1:]), cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(2), I32(1))

    return types.void(array, types.intp), generate


@operation
def broadcast(_: Any, array: Any, rows: Any, at: Any) -> Typed:
    """A column: array[row + at] for each row, repeated across a vector."""
    height, rows = _rows(rows)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = Memory(context, builder, array, values[0])
        pointers = [memory.pointer(row, values[2], I64(1)) for row in _offsets(builder, values[1])]
        return pack(builder, [splat(builder, builder.load(one)) for one in pointers])

    return Block(height, 1)(array, rows, types.intp), generate


def _storer(array: Any, rows: Any, block: Any, adding: bool, gaps: bool = False) -> Typed:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        memory, at, count = Memory(context, builder, array, values[0]), values[2], values[3]
        written = _least(builder, count, I64(block.shape[1] * LANES))
        lines = unpack(context, builder, block, values[4])
        for masks in memory.ways(count, block.shape[1]):
            for index, row in list(enumerate(_offsets(builder, values[1])))[:: 1 if adding else -1]:
                wanted = builder.icmp_signed(">", values[5], I64(index)) if adding else None
                wanted = builder.icmp_signed(">=", row, I64(0)) if gaps else wanted
                with builder.if_then(wanted or cgutils.true_bit, likely=True):
                    pointer, line = memory.pointer(row, at, written), lines[index].copy()
                    for i, mask in masks.items() if adding else ():
                        line[i] = builder.fadd(memory.read(pointer, i, mask), line[i])
                    for i, mask in masks.items():
                        memory.write(pointer, i, mask, line[i])

    kinds = (array, _rows(rows)[1], types.intp, types.intp, block, *[types.intp] * adding)
    return types.void(*kinds), generate


@operation
def store(_: Any, array: Any, rows: Any, at: Any, count: Any, block: Any) -> Typed:
    """Write the first `count` entries of each row of the block to array[row + at :].

    Where an offset repeats, as in a tile that overhangs the end, the first of its rows is kept.
    """
    return _storer(array, rows, block, adding=False)


@operation
def store_or_skip(_: Any, array: Any, rows: Any, at: Any, count: Any, block: Any) -> Typed:
    """Like `store`, but a negative row is left out."""
    return _storer(array, rows, block, adding=False, gaps=True)


@operation
def add_to(_: Any, array: Any, rows: Any, at: Any, count: Any, block: Any, height: Any) -> Typed:
    """Like `store`, but adds the first `height` rows, one after another, so they may overlap."""
    return _storer(array, rows, block, adding=True)


@operation
def spaced(_: Any, first: Any, stop: Any, step: Any, height: Any) -> Typed:
    """i · step for i from `first`: `height` offsets, the last before `stop` repeated."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        last = builder.sub(values[1], I64(1))
        rows = [builder.add(values[0], I64(i)) for i in range(height.literal_value)]
        return pack(builder, [builder.mul(_least(builder, i, last), values[2]) for i in rows])

    offsets = types.UniTuple(types.intp, height.literal_value)
    return offsets(types.intp, types.intp, types.intp, height), generate


@operation
def take(_: Any, table: Any, rows: Any, at: Any) -> Typed:
    """The tuple of table[row + at] for each row."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        memory = Memory(context, builder, table, values[0])
        pointers = [memory.pointer(row, values[2], I64(1)) for row in _offsets(builder, values[1])]
        return pack(builder, [builder.load(one) for one in pointers])

    return rows(table, rows, types.intp), generate
