"""The table of compiled steps, and their substitution into a program.

Each rule names a chain of layers and the step that computes the same thing. Types match exactly,
so a subclass is never bypassed, and whatever no rule matches stays NumPy.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from minidl import layers
from minidl.fast.kernels import channelwise, sparse, updates
from minidl.fast.kernels.activations import CLIP, curve_of
from minidl.fast.runtime import buffers
from minidl.fast.staging import staged
from minidl.fast.steps.augmentation import Augment
from minidl.fast.steps.base import Compiled, Site
from minidl.fast.steps.checked import Checked
from minidl.fast.steps.convolution import Depthwise, PooledProduct, Product
from minidl.fast.steps.elementwise import Activate, Cast, Drop, Gate, Rescale, Residual
from minidl.fast.steps.normalization import Normalize
from minidl.fast.steps.pooling import GlobalAverage, Pool
from minidl.fast.steps.squeeze_excite import SqueezeExcite
from minidl.graph.backprop import Program, Step
from minidl.layer import Array, Symbol
from minidl.layers.window import Window
from minidl.optimizers import SGD, Adam, AdamW, Optimizer, RMSprop


@dataclass(frozen=True)
class Link:
    """One place in a chain: the types that may stand there, and any further condition."""

    kinds: tuple[type, ...]
    condition: Callable[[Site], object] = lambda site: True
    optional: bool = False

    def accepts(self, site: Site) -> bool:
        has_channels = len(site.output_shape) > 1 and all(site.output_shape[1:])
        return has_channels and type(site.layer) in self.kinds and bool(self.condition(site))


def one(*kinds: type, when: Callable[[Site], object] = lambda site: True) -> Link:
    return Link(kinds, when)


def maybe(link: Link) -> Link:
    return replace(link, optional=True)


def _is_clip(site: Site) -> bool:
    curve = curve_of(site.layer)
    return curve is not None and curve.kind == CLIP


def _is_frozen_on_one_pixel(site: Site) -> bool:
    return site.layer.kernel_size == site.shapes[0][1:3] == (1, 1) and not site.goes_backward


def _is_gated(site: Site) -> bool:
    if len(site.shapes) != 2 or len(site.output_shape) != 4:
        return False
    return set(site.shapes) == {site.output_shape, (None, 1, 1, site.output_shape[3])}


PADDING = one(layers.ZeroPadding2D)
CURVE = one(layers.Activation, layers.ReLU, when=lambda site: curve_of(site.layer))
CLIPPING = one(layers.Activation, layers.ReLU, when=_is_clip)
# A step that goes backward keeps only its output, which shows the slope of a clip but of no other.
LAST_CURVE = replace(CURVE, condition=lambda s: _is_clip(s) if s.needs_dx else curve_of(s.layer))
FIXED_NORM = one(
    layers.BatchNormalization,
    when=lambda s: not (s.layer.uses_batch(s.training) or s.goes_backward),
)
HALVING = one(
    layers.MaxPooling2D,
    when=lambda s: (
        s.layer.window == Window((2, 2), (2, 2), s.layer.padding)
        and s.layer.window.margins(s.shapes[0]) == ((0, 0), (0, 0))
    ),
)
SHORT_CONV = one(layers.Conv2D, when=lambda s: s.layer.kernel_size[0] <= sparse.TALLEST)
DEPTHWISE = one(layers.DepthwiseConv2D, when=lambda s: s.layer.depth_multiplier == 1)
# Outside images a mean can dwarf its deviation, as with dates, and has to be subtracted first.
SCALING = one(
    layers.Rescaling,
    layers.Normalization,
    when=lambda site: type(site.layer) is not layers.Normalization or len(site.output_shape) == 4,
)
GEOMETRIC = layers.RandomFlip, layers.RandomRotation, layers.RandomZoom, layers.RandomTranslation
TONAL = layers.RandomBrightness, layers.RandomContrast
AUGMENTING = one(*GEOMETRIC, *TONAL, when=lambda site: site.training and not site.needs_dx)
NORM, MAX_POOL = one(layers.BatchNormalization), one(layers.MaxPooling2D)
SQUEEZE = one(layers.GlobalAveragePooling2D, when=lambda site: not site.goes_backward)
ONE_PIXEL = one(layers.Conv2D, when=_is_frozen_on_one_pixel)
GATE = one(layers.Multiply, when=_is_gated)
PLAIN_ADD = one(layers.Add, when=lambda site: site.shapes == (site.output_shape,) * 2)

RULES: list[tuple[list[Link], type[Compiled]]] = [
    ([maybe(PADDING), SHORT_CONV, maybe(FIXED_NORM), maybe(CLIPPING), HALVING], PooledProduct),
    ([maybe(PADDING), one(layers.Conv2D), maybe(FIXED_NORM), maybe(LAST_CURVE)], Product),
    ([one(layers.Dense), maybe(FIXED_NORM), maybe(LAST_CURVE)], Product),
    ([maybe(PADDING), DEPTHWISE, maybe(FIXED_NORM), maybe(LAST_CURVE)], Depthwise),
    ([NORM, maybe(CLIPPING), MAX_POOL], Normalize),
    ([NORM, maybe(CURVE)], Normalize),
    ([PLAIN_ADD, maybe(CLIPPING)], Residual),
    ([GATE], Gate),
    ([CURVE], Activate),
    ([maybe(one(Cast)), AUGMENTING, *[maybe(AUGMENTING)] * 7], Augment),
    ([replace(SCALING, kinds=(Cast, *SCALING.kinds)), *[maybe(SCALING)] * 3], Rescale),
    ([one(layers.Dropout, when=lambda site: site.training)], Drop),
    ([one(layers.MaxPooling2D, layers.AveragePooling2D)], Pool),
    ([SQUEEZE, maybe(one(layers.Reshape)), *[ONE_PIXEL, CURVE] * 2, GATE], SqueezeExcite),
    ([one(layers.GlobalAveragePooling2D)], GlobalAverage),
]

UPDATES: dict[type, Callable[..., Array]] = {
    SGD: updates.sgd,
    RMSprop: updates.rmsprop,
    Adam: updates.adam,
    AdamW: updates.adam,
}


def update_rule(optimizer: Optimizer) -> Callable[..., Array] | None:
    """The kernel that stands in for this optimizer's `update`, if there is one."""
    kernel = UPDATES.get(type(optimizer))
    return partial(kernel, optimizer) if kernel else None


def substitute(program: Program) -> Program:
    """The same program with compiled steps. It takes inputs of any dtype and memory layout."""
    buffers.forget()  # the sizes that earlier programs needed may never be asked for again
    given = tuple(Symbol(symbol.shape) for symbol in program.inputs)
    program = _without_idle_steps(program)
    casts = [
        Step(Cast(name="cast"), (a,), b, False) for a, b in zip(given, program.inputs, strict=True)
    ]
    waiting = {step: _site(step, program) for step in (*casts, *program.steps)}
    readers: defaultdict[Symbol, list[Step]] = defaultdict(list)
    for step in waiting:
        for value in step.inputs:
            readers[value].append(step)

    def follower(step: Step) -> Step | None:
        """The next step, if it alone sees this one's output, which then need not be stored."""
        after = readers[step.output]
        return after[0] if len(after) == 1 and not _is_seen(step.output, program) else None

    def match(first: Step, links: list[Link]) -> list[Step]:
        chain: list[Step] = []
        step: Step | None = first
        for link in links:
            within = {*first.inputs, *(one.output for one in chain)}  # all that a chain may read
            if step and within.issuperset(step.inputs) and link.accepts(waiting[step]):
                chain.append(step)
                step = follower(step)
            elif not link.optional:
                return []
        return chain

    heavy = any(type(step.layer) in (layers.Conv2D, layers.DepthwiseConv2D) for step in waiting)
    steps = []
    while waiting:
        step = next(iter(waiting))
        for links, kind in RULES:
            if chain := match(step, links):
                compiled = kind([waiting.pop(one) for one in chain])
                steps.append(Step(compiled, step.inputs, chain[-1].output, step.training))
                break
        else:
            site = waiting.pop(step)
            built_in = type(site.layer) in vars(layers).values()
            steps.append(step if built_in else replace(step, layer=Checked(site, heavy)))
    return replace(program, inputs=given, steps=tuple(steps), add=channelwise.add)


def _without_idle_steps(program: Program) -> Program:
    """Outside training, dropout and augmentation do nothing but split chains."""
    same: dict[Symbol, Symbol] = {}
    steps = []
    for step in program.steps:
        step = replace(step, inputs=tuple(same.get(value, value) for value in step.inputs))
        idle = type(step.layer) in (layers.Dropout, *AUGMENTING.kinds) and not step.training
        if idle and not _is_seen(step.output, program):
            same[step.output] = step.inputs[0]
        else:
            steps.append(step)
    return replace(program, steps=tuple(steps))


def _is_seen(value: Symbol, program: Program) -> bool:
    return value in program.outputs or value in program.watched


def optimise(program: Program) -> Program:
    """`program` as the fast engine runs it."""

    def may_split(step: Step) -> bool:
        if isinstance(step.layer, Checked):
            return False
        sites = step.layer.chain if isinstance(step.layer, Compiled) else [_site(step, program)]
        return not any(map(_sees_whole_batch, sites))

    return staged(substitute(program), may_split)


def _sees_whole_batch(site: Site) -> bool:
    """Whether a sample's result depends on the rest of its batch, or on its place in it."""
    if type(site.layer) is layers.BatchNormalization:
        return site.layer.uses_batch(site.training)
    return site.training and (site.layer.augments or type(site.layer) is layers.Dropout)


def compiled_layers(program: Program) -> set[Any]:
    """The layers of `program` that compiled steps would stand in for."""
    steps = (step.layer for step in substitute(program).steps)
    chains = {site.layer for step in steps if isinstance(step, Compiled) for site in step.chain}
    # These do no arithmetic, so they are no slower for being NumPy.
    idle = (layers.Flatten, layers.Reshape, layers.Dropout)
    return chains | {step.layer for step in program.steps if type(step.layer) in idle}


def _site(step: Step, program: Program) -> Site:
    needs_dx = not program.needs_gradient.isdisjoint(step.inputs)
    shapes = tuple(value.shape for value in step.inputs)
    layer: Any = step.layer
    learns = step.output in program.needs_gradient and bool(layer.trainable_variables)
    return Site(layer, shapes, step.output.shape, step.training, needs_dx, needs_dx or learns)
