"""The machine operations that let threads share work without the GIL."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from minidl.fast.runtime.simd.blocks import I32, I64, Typed, operation, pack
from minidl.fast.runtime.simd.memory import Memory


@operation
def atomic(_: Any, action: Any, array: Any, at: Any, value: Any) -> Typed:
    """Apply "add" or "xchg" to array[at], or just "read" it, in one step. Returns the old value."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        pointer = Memory(context, builder, array, values[1]).pointer(I64(0), values[2], I64(1))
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
def call_compiled(_: Any, address: Any, arguments: Any) -> Typed:
    """Call the function that Numba compiled at `address`, for these types and an int64 result.

    Calling it by name would put a copy of its code into each caller, to be compiled again.
    """
    kinds = tuple(map(types.unliteral, arguments))

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        convention, given = context.call_conv, cgutils.unpack_tuple(builder, values[1], len(kinds))
        kind = convention.get_function_type(types.int64, kinds).as_pointer()
        function = builder.inttoptr(values[0], kind)
        return convention.call_function(builder, function, types.int64, kinds, given)[1]

    return types.int64(types.int64, types.Tuple(kinds)), generate


@operation
def word_at(_: Any, address: Any) -> Typed:
    """The int64 that lies at `address`."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], I64.as_pointer()), typ=I64)

    return types.int64(types.int64), generate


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
        return pack(builder, [builder.ptrtoint(entry, I64), builder.ptrtoint(place, I64)])

    return types.UniTuple(types.int64, 2)(arguments), generate
