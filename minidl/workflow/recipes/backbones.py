"""The pretrained networks that the workflow builds on. No other file names a layer of theirs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from minidl import layers
from minidl.applications import DINOv2Small, EfficientNetB0, dinov2_weights
from minidl.layer import Symbol
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.workflow.run.settings import PUBLISHED

MANY = 400  # images


@dataclass(frozen=True)
class Backbone:
    """A pretrained network, and where in it the workflow finds what it needs."""

    name: str
    build: Callable[..., Model]  # as Keras's applications, giving one vector: the subject
    pooling: str
    published: str  # what `build` calls the published weights
    patch: int  # the input's side must be a multiple of this
    step: int  # and is best a multiple of this
    sides: tuple[int, int]  # the least and the greatest that it is given unasked
    last_map: str  # the layer that says what is where
    middle_map: str  # one that still knows edges and directions, which the last has forgotten
    channels: tuple[int, int, int]  # of the subject and of these two maps
    small_side: int | None = None  # for a first look at many images; see second_look.py
    tuned_from: str | None = None  # the first layer that the transfer model changes

    def base(self, side: int, weights: str) -> Model:
        """The network, from images (side, side, 3) in 0–255 to one vector each."""
        chosen = self.published if weights == PUBLISHED else weights
        return self.build(False, chosen, input_shape=(side, side, 3), pooling=self.pooling)

    def side(self, shapes: np.ndarray, asked: int | None = None) -> int:
        """The input's side: as near to `asked` as can be, or else what suits these `shapes`."""
        if asked:
            return self.patch * round(asked / self.patch)
        wanted = self.step * np.ceil(2 * np.median(shapes.max(axis=1)) / self.step)
        return int(np.clip(wanted, *self.sides))

    def first_side(self, shapes: np.ndarray, asked: int | None = None) -> int:
        """The side at which all the images are seen: smaller if that saves much time."""
        side, small = self.side(shapes, asked), self.small_side
        if asked and side != asked:
            note(f"{self.name} takes multiples of {self.patch} pixels, so the size is {side}.")
        return small if small and not asked and len(shapes) > MANY and side > 1.5 * small else side

    def maps(self, base: Model) -> list[Symbol]:
        """The last and the middle map, each (batch, rows, columns, channels)."""
        return [_as_map(base.get_layer(name).output) for name in (self.last_map, self.middle_map)]


def _as_map(x: Symbol) -> Symbol:
    """A transformer's tokens are the class token, and then the patches row by row."""
    if len(x.shape) == 4:
        return x
    side = round((x.shape[1] - 1) ** 0.5)
    return layers.Reshape((side, side, x.shape[2]))(x[:, 1:])


DINOV2 = Backbone(
    name="DINOv2Small",
    build=DINOv2Small,
    pooling="token",
    published="pretrained",
    patch=14,
    step=28,
    sides=(84, 224),
    last_map="norm",
    middle_map="block9_attention_norm",
    channels=(384, 384, 384),
    small_side=112,
)
EFFICIENTNET = Backbone(
    name="EfficientNetB0",
    build=EfficientNetB0,
    pooling="avg",
    published="imagenet",
    patch=1,
    step=32,
    sides=(96, 224),
    last_map="top_activation",
    middle_map="block6a_activation",
    channels=(1280, 1280, 672),
    tuned_from="block6b_expand_conv",
)


def backbone_for(weights: str, model: str | None = None) -> Backbone:
    """The backbone whose `weights` these are. The published ones are those that `model` needs."""
    if weights == PUBLISHED:
        return EFFICIENTNET if model == "transfer" else DINOV2
    if not dinov2_weights.are_in(weights):
        return EFFICIENTNET
    if model == "transfer":
        raise ValueError(
            f"{weights} holds the weights of {DINOV2.name}, but the transfer model fine-tunes "
            f"{EFFICIENTNET.name}. Give that one's file, or train --model features."
        )
    return DINOV2
