"""What a pretrained backbone sees in each image, computed once and kept on disk."""

import hashlib
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from minidl import layers
from minidl.layer import Symbol
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.training.progress import Progress
from minidl.workflow.recipes.backbones import Backbone
from minidl.workflow.recipes.feature_cache import FeatureCache

CELLS = 4  # each map is averaged over a grid of 2×2
LAST_MAP = "last_map"  # the name under which heat maps find it in a saved model
_LAYOUT = 1  # raise it when the features change, so that cached ones are not used
_BATCH, _SAVED_EVERY = 16, 256


@dataclass(frozen=True)
class Features:
    """A row of `values` for each image, in three parts: subject, layout and shapes.

    The subject is the backbone's own output. The other two are its last and its middle map, each
    averaged over the cells of a grid.
    """

    values: np.ndarray  # float16
    extractor: "Extractor"

    def __getitem__(self, rows: np.ndarray) -> "Features":
        return Features(self.values[rows], self.extractor)

    @property
    def parts(self) -> list[np.ndarray]:
        subject, last, _ = self.extractor.backbone.channels
        return np.split(self.values, [subject, subject + CELLS * last], axis=1)

    @property
    def subject(self) -> np.ndarray:
        """What each image shows, for comparing one with another."""
        return self.parts[0].astype(np.float32)

    @property
    def descriptors(self) -> np.ndarray:
        """For finding variants of one photo: the middle map's mean, which keeps its particulars."""
        cells = self.parts[2].reshape(len(self.values), CELLS, -1)
        return cells.mean(axis=1, dtype=np.float32)


@dataclass(frozen=True)
class Extractor:
    """A backbone with its `weights`, for images of one `side`. It is loaded when first needed."""

    backbone: Backbone
    weights: str
    side: int

    @cached_property
    def base(self) -> Model:
        return self.backbone.base(self.side, self.weights)

    @cached_property
    def _maps(self) -> tuple[Symbol, Symbol]:
        last, middle = self.backbone.maps(self.base)
        return layers.Identity(name=LAST_MAP)(last), middle

    @cached_property
    def parts(self) -> list[Symbol]:
        """The three parts of the features, as symbols that follow from `base.inputs`."""
        return [self.base.output, *map(_cell_means, self._maps)]

    def last_maps(self, images: np.ndarray) -> np.ndarray:
        """The whole last map (N, rows, columns, channels) of a few images, also from the cache."""
        cache, keys = FeatureCache(), [key + b" map" for key in self._keys(images)]
        last, kept = self._maps[0], dict(cache.get(keys))
        if missing := [row for row in range(len(images)) if row not in kept]:
            maps = Model(self.base.inputs, last).predict(images[missing], verbose=0)
            kept |= zip(missing, map(np.ndarray.tobytes, maps.astype("<f2")), strict=True)
            cache.put({keys[row]: kept[row] for row in missing})
        values = [np.frombuffer(kept[row], "<f2") for row in range(len(images))]
        return np.array(values, np.float32).reshape(-1, *last.shape[1:])

    def __call__(self, images: np.ndarray) -> Features:
        """The features of uint8 `images`. Only those that the cache lacks are computed."""
        channels = self.backbone.channels
        values = np.empty((len(images), channels[0] + CELLS * sum(channels[1:])), np.float16)
        cache, keys = FeatureCache(), self._keys(images)
        missing = np.ones(len(images), bool)
        for row, kept in cache.get(keys):
            if len(kept) == values[row].nbytes:
                values[row], missing[row] = np.frombuffer(kept, "<f2"), False
        if missing.any():
            self._compute(images, np.flatnonzero(missing), values, keys, cache)
        return Features(values, self)

    def _keys(self, images: np.ndarray) -> list[bytes]:
        """For each image, a digest of all that its features depend on."""
        source = self.weights
        if (path := Path(source).expanduser()).is_file():
            with path.open("rb") as file:
                source = hashlib.file_digest(file, "sha256").hexdigest()
        start = repr((_LAYOUT, self.backbone.name, source, self.side)).encode()
        return [hashlib.sha256(start + image.tobytes()).digest() for image in images]

    def _compute(
        self,
        images: np.ndarray,
        rows: np.ndarray,
        values: np.ndarray,
        keys: list[bytes],
        cache: FeatureCache,
    ) -> None:
        model = Model(self.base.inputs, self.parts)
        batches = np.split(rows, range(_BATCH, len(rows), _BATCH))
        unsaved: list[int] = []
        with Progress("Features", len(batches), verbose=1) as bar:
            for number, batch in enumerate(batches):
                started = time.perf_counter()
                values[batch] = np.hstack(model.predict_on_batch(images[batch]))
                if not np.isfinite(values[batch]).all():
                    raise ValueError(f"{self.weights} gives features that are not finite.")
                if number == 1:  # the first batch also pays for preparing the kernels
                    seconds = (time.perf_counter() - started) * len(rows) / len(batch)
                    note(
                        f"Computing the features of {len(rows)} images at {self.side}×{self.side} "
                        f"will take about {_duration(seconds)}. They are kept for later runs."
                    )
                unsaved += batch.tolist()
                if len(unsaved) >= _SAVED_EVERY or batch is batches[-1]:
                    cache.put({keys[row]: values[row].astype("<f2").tobytes() for row in unsaved})
                    unsaved.clear()
                bar.advance({})


def _cell_means(x: Symbol) -> Symbol:
    """The mean of each quarter of a map. Quarters of an odd side share the middle line."""
    side = x.shape[1]
    if side == 1:
        return layers.Concatenate()([layers.Flatten()(x)] * CELLS)
    return layers.Flatten()(layers.AveragePooling2D(side - side // 2, side // 2)(x))


def _duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


def for_prototypes(features: np.ndarray) -> np.ndarray:
    """The features, rotated so that each is spread over all the coordinates.

    As they come, most are near zero and a few are large. L1 distance then drowns the few in the
    many, which would make the baseline needlessly easy to beat.
    """
    from scipy.fft import dct

    return dct(features, norm="ortho")
