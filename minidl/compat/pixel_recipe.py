"""`ImageDataGenerator`'s options, and what they do to pixels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minidl.compat import transforms
from minidl.layer import Array
from minidl.layers.warp import FILL_MODES
from minidl.support import seeding
from minidl.support.arguments import one_of, refuse_unsupported


@dataclass(eq=False)
class PixelRecipe:
    """First a random transform, then `preprocessing_function`, `rescale` and the centring."""

    featurewise_center: bool = False
    samplewise_center: bool = False
    featurewise_std_normalization: bool = False
    samplewise_std_normalization: bool = False
    zca_whitening: bool = False
    zca_epsilon: float = 1e-6
    rotation_range: float = 0
    width_shift_range: Any = 0.0
    height_shift_range: Any = 0.0
    brightness_range: Sequence[float] | None = None
    shear_range: float = 0.0
    zoom_range: Any = 0.0
    channel_shift_range: float = 0.0
    fill_mode: str = "nearest"
    cval: float = 0.0
    horizontal_flip: bool = False
    vertical_flip: bool = False
    rescale: float | None = None
    preprocessing_function: Callable[[Array], Any] | None = None
    data_format: str | None = None
    validation_split: float = 0.0
    interpolation_order: int = 1
    dtype: Any = None

    def __post_init__(self) -> None:
        refuse_unsupported("ImageDataGenerator", {"data_format": self.data_format})
        one_of("fill_mode", self.fill_mode, *FILL_MODES)
        one_of("interpolation_order", self.interpolation_order, 0, 1)
        if not 0 <= (self.validation_split or 0) < 1:
            raise ValueError(f"validation_split is between 0 and 1; got {self.validation_split!r}.")
        if np.ndim(self.zoom_range) == 0:
            self.zoom_range = [1 - self.zoom_range, 1 + self.zoom_range]
        for name in ("zoom_range", "brightness_range"):
            if (limits := getattr(self, name)) is not None and np.shape(limits) != (2,):
                raise ValueError(f"{name} is two numbers, such as (0.8, 1.2); got {limits!r}.")
        # As in Keras, scaling implies centring, and whitening replaces the scaling.
        self.samplewise_center |= self.samplewise_std_normalization
        self.featurewise_center |= self.featurewise_std_normalization or self.zca_whitening
        self.featurewise_std_normalization &= not self.zca_whitening
        self.dtype = self.dtype or "float32"
        self.mean: Any = None
        self.std: Any = None
        self.zca_whitening_matrix: Any = None

    def draw(self, rng: np.random.Generator, shape: Sequence[int]) -> dict[str, Any]:
        """A transform for each image of a batch of `shape`.

        Geometry is drawn first, so that one seed moves an image and its mask alike.
        """
        count, height, width = shape[:3]

        def between(low: float, high: float) -> Array:
            return low + (high - low) * rng.random(count)

        shift, brightness = self.channel_shift_range, self.brightness_range
        return {
            "theta": between(-self.rotation_range, self.rotation_range),
            "tx": transforms.shifts(rng, self.width_shift_range, width, count),
            "ty": transforms.shifts(rng, self.height_shift_range, height, count),
            "shear": between(-self.shear_range, self.shear_range),
            "zx": between(*self.zoom_range),
            "zy": between(*self.zoom_range),
            "flip_horizontal": (rng.random(count) < 0.5) & bool(self.horizontal_flip),
            "flip_vertical": (rng.random(count) < 0.5) & bool(self.vertical_flip),
            "channel_shift_intensity": between(-shift, shift) if shift else None,
            "brightness": None if brightness is None else between(*brightness),
        }

    def transformed(self, images: Array, transform: Mapping[str, Any]) -> Array:
        """A float32 copy of a batch, after `transform`."""
        interpolation = "bilinear" if self.interpolation_order else "nearest"
        return transforms.transformed(
            np.array(images, np.float32, order="C"),
            transforms.UNCHANGED | dict(transform),
            interpolation,
            self.fill_mode,
            float(self.cval),
        )

    def standardized(self, x: Array) -> Array:
        """The float batch `x` as the model should see it. It may write into `x`."""
        x = self._scaled(x)
        if not self.featurewise_center:
            return x
        if self.mean is None:
            raise ValueError(
                "featurewise_center needs the training images' mean: call the generator's "
                "fit(x_train) first. To scale pixels without it, pass rescale=1 / 255 instead."
            )
        x -= self.mean
        if self.featurewise_std_normalization:
            x /= self.std + 1e-6
        if self.zca_whitening:
            x = (x.reshape(len(x), -1) @ self.zca_whitening_matrix).reshape(x.shape)
        return x

    def _scaled(self, x: Array) -> Array:
        """The steps that need no statistics of the training set."""
        if self.preprocessing_function:
            results = [self.preprocessing_function(image) for image in x]
            if results[0] is None:
                raise ValueError("preprocessing_function must return the changed image.")
            x = np.array(results, x.dtype)
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean((1, 2, 3), keepdims=True)
        if self.samplewise_std_normalization:
            x /= x.std((1, 2, 3), keepdims=True) + 1e-6
        return x

    def fit(self, x: Any, augment: bool = False, rounds: int = 1, seed: int | None = None) -> None:
        """Measure each channel's mean and deviation, and the whitening, if the options use them."""
        images = four_axes(x)
        if not self.featurewise_center:
            return
        rng = np.random.default_rng(seeding.new_seed(seed))
        draws = [self.draw(rng, images.shape) for _ in range(rounds)] if augment else [{}]
        x = self._scaled(np.concatenate([self.transformed(images, drawn) for drawn in draws]))
        self.mean = x.mean((0, 1, 2), np.float64).astype(np.float32).reshape(1, 1, -1)
        x -= self.mean
        if self.featurewise_std_normalization:
            variance = np.square(x).mean((0, 1, 2), np.float64)
            self.std = np.sqrt(variance).astype(np.float32).reshape(1, 1, -1)
        if self.zca_whitening:
            axes, spreads, _ = np.linalg.svd(x.reshape(len(x), -1).T, full_matrices=False)
            scales = len(x) ** 0.5 / (spreads + self.zca_epsilon)
            self.zca_whitening_matrix = (axes * scales) @ axes.T

    def get_random_transform(self, img_shape: Any, seed: int | None = None) -> dict[str, Any]:
        """The numbers of one random transform, for `apply_transform`."""
        drawn = self.draw(np.random.default_rng(seeding.new_seed(seed)), (1, *img_shape))
        return {name: None if one is None else one.item() for name, one in drawn.items()}

    def apply_transform(self, x: Any, transform_parameters: Mapping[str, Any]) -> Array:
        """One image after a transform. The keys are those of `get_random_transform`."""
        for name in transform_parameters:
            one_of("A transform's key", name, *transforms.UNCHANGED)
        moved = self.transformed(four_axes([x]), transform_parameters)[0]
        dtype = np.asarray(x).dtype
        return (moved if dtype.kind == "f" else moved.round()).astype(dtype)

    def random_transform(self, x: Any, seed: int | None = None) -> Array:
        """One image after a random transform."""
        return self.apply_transform(x, self.get_random_transform(np.shape(x), seed))

    def standardize(self, x: Any) -> Array:
        """An image or a batch after `preprocessing_function`, `rescale` and the centring.

        As in Keras, an array of floats is changed in place.
        """
        x = np.asarray(x)
        x = x if x.dtype.kind == "f" else x.astype(self.dtype)
        batch = x if x.ndim == 4 else four_axes(x[None])
        batch[...] = self.standardized(batch)
        return x


def four_axes(x: Any) -> Array:
    """`x` as an array, if it is a batch of images."""
    images = np.asarray(x)
    if images.ndim != 4 or not images.size or images.dtype.kind not in "biuf":
        raise ValueError(
            f"Expected images as (count, height, width, channels); got {images.dtype} of shape "
            f"{images.shape}. Grey images need their last axis: x[..., None]."
        )
    return images
