"""Operations, under Keras's names. On arrays they compute; on symbols they record.

A layer whose `call` is written with them needs no backward pass of its own.
"""
# ruff: noqa: F401 - the names are the package's interface

from minidl.ops.activations import gelu, log_softmax, relu, sigmoid, silu, softmax, tanh
from minidl.ops.arithmetic import (
    absolute,
    add,
    arccos,
    clip,
    cos,
    divide,
    erf,
    exp,
    log,
    log1p,
    maximum,
    minimum,
    mod,
    multiply,
    negative,
    power,
    reciprocal,
    rsqrt,
    sin,
    sqrt,
    square,
    subtract,
    where,
)
from minidl.ops.arrays import (
    arange,
    cast,
    convert_to_numpy,
    convert_to_tensor,
    copy,
    eye,
    full,
    is_tensor,
    linspace,
    ndim,
    ones,
    ones_like,
    shape,
    size,
    zeros,
    zeros_like,
)
from minidl.ops.discrete import (
    all,
    any,
    argmax,
    argmin,
    argsort,
    ceil,
    equal,
    floor,
    floor_divide,
    greater,
    greater_equal,
    isnan,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    not_equal,
    one_hot,
    round,
    sign,
    stop_gradient,
)
from minidl.ops.fourier import fft2
from minidl.ops.indexing import (
    get_item,
    slice_of,
    split,
    take,
    take_along_axis,
    tril,
    triu,
    unstack,
)
from minidl.ops.other_activations import (
    elu,
    hard_sigmoid,
    hard_silu,
    leaky_relu,
    mish,
    relu6,
    selu,
    softplus,
    softsign,
)
from minidl.ops.products import dot, einsum, matmul, tensordot
from minidl.ops.reductions import (
    cumsum,
    logsumexp,
    max,
    mean,
    min,
    norm,
    normalize,
    prod,
    std,
    sum,
    var,
)
from minidl.ops.shapes import (
    broadcast_to,
    concatenate,
    expand_dims,
    flip,
    moveaxis,
    pad,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    swapaxes,
    tile,
    transpose,
)
from minidl.support.missing import fallback

abs, true_divide, array = absolute, divide, convert_to_tensor
swish, hard_swish, slice = silu, hard_silu, slice_of

__getattr__ = fallback(__name__)
