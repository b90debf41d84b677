"""What the page shows of one photo, by a classifier or by a finder."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from minidl.data import image_shape, read_image
from minidl.data.images import with_longer_side
from minidl.workflow.answering import Classifier
from minidl.workflow.clips.answers import Answer
from minidl.workflow.clips.drawing import annotated
from minidl.workflow.demo.inside import Inside, Maps
from minidl.workflow.demo.neighbours import Neighbours
from minidl.workflow.demo.photos import Photos
from minidl.workflow.finding.answering import Searcher
from minidl.workflow.finding.finder import Finder
from minidl.workflow.finding.network import heat_map
from minidl.workflow.reporting.heatmaps import heat_maps, with_heat
from minidl.workflow.reporting.pages import jpeg_url
from minidl.workflow.run.folder import RunFolder

LARGE, SMALL = 640, 200  # the longer side of a picture on the page
_WIDE = 1280  # and of a finder's frame
_CLOSE_UP = 96  # the side of the patch around a find, in the pixels that the network sees
_CLOSE_UPS = 5


def picture(pixels: np.ndarray) -> str:
    """The pixels in a form that the page itself holds, so that no file has to be served."""
    return jpeg_url(Image.fromarray(pixels), 85)


def fitted(path: Path, side: int) -> np.ndarray:
    """A photo in its own proportions, with this longer side."""
    return read_image(path, with_longer_side(image_shape(path), side))


def training_photo(photos: Photos, name: str, side: int = SMALL) -> str | None:
    """The picture of one of the run's photos, or None if it is gone."""
    try:
        return picture(fitted(path, side)) if (path := photos.find(name)) else None
    except OSError:  # it has gone since it was found
        return None


class ClassifierView:
    """Probabilities, the heat map and the nearest training photos."""

    def __init__(self, run: RunFolder, answerer: Classifier, photos: Photos) -> None:
        self.answerer, self.photos = answerer, photos
        self.neighbours = Neighbours(run, answerer, photos)

    def maps(self, path: Path, inside: Inside, index: int) -> tuple[Maps, np.ndarray]:
        """A layer's maps for a photo, and the picture that they cover."""
        return inside.maps(self._input(path), index), fitted(path, SMALL)

    def _input(self, path: Path) -> np.ndarray:
        return read_image(path, self.answerer.size, **self.answerer.options)

    def shown(self, path: Path, answer: Answer, in_full: bool) -> dict[str, Any]:
        """The pictures that go with an answer. All but the photo come only `in_full`."""
        photo = fitted(path, LARGE)
        if not in_full:
            return {"photo": picture(photo)}
        image, label = self._input(path), self.answerer.class_names.index(answer["label"])
        heat = heat_maps(self.answerer.model, image[None], np.array([label]))
        nearest = self.neighbours.of(image)
        for one in nearest:
            one["picture"] = training_photo(self.photos, one["path"])
        return {
            "photo": picture(photo),
            "heat": None if heat is None else picture(with_heat(photo, heat[0])),
            "nearest": nearest,
        }


class FinderView:
    """The finds drawn on the frame, the map of probabilities, and a close look at the best."""

    def __init__(self, finder: Finder) -> None:
        self.finder, self.answerer = finder, Searcher(finder)

    def maps(self, path: Path, inside: Inside, index: int) -> tuple[Maps, np.ndarray]:
        """Those of the patch around the likeliest place: a whole frame's are too fine to show."""
        frame = read_image(path)
        x, y, _ = self.finder.peaks(frame, 0)[0]
        patch = self._patches(frame, [{"x": x, "y": y}])[0]
        maps = inside.maps(patch, index)
        # The convolutions do not pad, so a map's cells cover only the middle of the patch.
        cells = maps.values.shape[1]
        stride = 2 ** int(np.log2(_CLOSE_UP / cells))
        edge = (_CLOSE_UP - cells * stride) // 2
        middle = (edge, edge, _CLOSE_UP - edge, _CLOSE_UP - edge)
        return maps, np.asarray(Image.fromarray(patch).resize((SMALL, SMALL), box=middle))

    def shown(self, path: Path, answer: Answer, in_full: bool) -> dict[str, Any]:
        """The pictures that go with an answer. All but the photo come only `in_full`."""
        frame, photo = read_image(path), fitted(path, _WIDE)
        zoom = photo.shape[1] / frame.shape[1]
        found = [find | {"x": find["x"] * zoom, "y": find["y"] * zoom} for find in answer["found"]]
        shown: dict[str, Any] = {"photo": picture(annotated(photo.copy(), {"found": found}))}
        if in_full:
            heat = heat_map(self.finder.model, self.finder.sizes.scaled(frame))
            shown["heat"] = picture(with_heat(photo, heat))
            shown["close_ups"] = list(map(picture, self._patches(frame, answer["found"])))
        return shown

    def _patches(self, frame: np.ndarray, found: list[Answer]) -> list[np.ndarray]:
        import cv2

        scaled, zoom = self.finder.sizes.scaled(frame), self.finder.sizes.zoom(*frame.shape[:2])
        centres = [(round(one["x"] * zoom), round(one["y"] * zoom)) for one in found[:_CLOSE_UPS]]
        return [cv2.getRectSubPix(scaled, (_CLOSE_UP, _CLOSE_UP), centre) for centre in centres]
