"""A classifier's answers for photos and clips, read as its training images were."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import image_shape, read_images
from minidl.data.images import fit_pixels
from minidl.data.synthetic import BALL_CLASSES
from minidl.data.video import Video
from minidl.formats import interface
from minidl.training.model import Model
from minidl.workflow.clips.answers import Answer, classes_over_time
from minidl.workflow.evaluation import class_scores
from minidl.workflow.recipes.familiarity import with_familiarity
from minidl.workflow.scaling import scaling

_FILES_AT_ONCE = 256
_SMALLEST_FRAME = 480  # pixels, of the longer side
_WHOLE_FRAME = (
    "This model tells whether a small crop holds a ball, and it was given a whole frame. Shrunk "
    "to the model's size, a frame has no ball left to see, so the answer means little. To find "
    "the ball in frames, train a finder: minidl train EXPORT --find ball"
)


class Classifier:
    """A model with the way to feed it. `scaled` are the arguments of `scaling`."""

    def __init__(self, model: Model, **scaled: Any) -> None:
        self.model = model
        self.size, self.options = _reading(model)
        self.scale = scaling(model, **scaled)
        self.inner = with_familiarity(model)
        self.gives_logits = _gives_logits(model)

    @property
    def class_names(self) -> list[str]:
        """The model's own, or else numbers."""
        count = max(self.model.outputs[0].shape[1] or 0, 2)
        names = self.model.class_names or [str(label) for label in range(count)]
        if len(names) != count:
            raise ValueError(f"The model has {count} outputs for the class names {names}.")
        return names

    def photos(self, paths: Sequence[Path]) -> Iterator[Answer]:
        """An answer for each path."""
        names = self.class_names
        for path, row in zip(paths, self.read_and_score(paths), strict=True):
            if isinstance(row, str):
                yield {"error": row}
                continue
            scores = row[:-1]
            yield {
                "label": names[scores.argmax()],
                "probability": float(scores.max()),
                "probabilities": dict(zip(names, scores.tolist(), strict=True)),
                **({"unfamiliar": True} if row[-1] else {}),
                **self._warning(partial(image_shape, path)),
            }

    def clip(self, video: Video) -> Iterator[Answer]:
        """An answer for each frame, and then one for the clip."""
        options = {key: one for key, one in self.options.items() if key != "intensity_range"}
        shrink = partial(fit_pixels, size=self.size, **options)
        warning = self._warning(lambda: next(iter(video)).pixels.shape)
        for answer in classes_over_time(video, shrink, self.score, self.class_names):
            yield answer | warning

    def read_and_score(self, paths: Sequence[Path]) -> Iterator[np.ndarray | str]:
        """For each path, its row of `score`, or the reason why it cannot be read."""
        for start in range(0, len(paths), _FILES_AT_ONCE):
            some = paths[start : start + _FILES_AT_ONCE]
            loaded = read_images(some, self.size, **self.options)
            rows = iter(self.score(loaded.images) if len(loaded.kept) else ())
            for path in some:
                yield loaded.unreadable[path] if path in loaded.unreadable else next(rows)

    def score(self, images: np.ndarray) -> np.ndarray:
        """For each uint8 image, the classes' probabilities, and last a 1 if it is unfamiliar."""
        from scipy.special import expit, softmax

        outputs = (self.inner or self.model).predict(self.scale(images), verbose=0)
        outputs, familiarity = outputs if self.inner else (outputs, np.zeros(len(images)))
        if not np.isfinite(outputs).all():
            raise ValueError("The model's outputs are not finite, so its weights are damaged.")
        if self.gives_logits:
            outputs = expit(outputs) if outputs.shape[1] == 1 else softmax(outputs, axis=1)
        return np.column_stack([class_scores(outputs), familiarity.ravel() < 0])

    def _warning(self, shape: Callable[[], Sequence[int]]) -> Answer:
        """For a model of ball crops, if the picture, of this `shape`, is far too large for one."""
        of_crops = set(self.model.class_names or ()) == set(BALL_CLASSES)
        if of_crops and max(shape()) >= max(_SMALLEST_FRAME, 2.5 * max(self.size)):
            return {"warning": _WHOLE_FRAME}
        return {}


def _reading(model: Model) -> tuple[tuple[int, int], dict[str, Any]]:
    """The size and the other arguments of `read_image` that the model was trained with."""
    modes = interface.COLOR_MODES
    shapes = [[symbol.shape for symbol in end] for end in (model.inputs, model.outputs)]
    match shapes:
        case [[(_, int(height), int(width), channels)], [(_, _)]] if channels in modes:
            return (height, width), {"color_mode": modes[channels], **model.preprocessing}
    raise ValueError(
        f"This model takes {shapes[0]} and gives {shapes[1]}. To predict from files it must take "
        "one image of a fixed size, (height, width, channels), and give one score a class."
    )


def _gives_logits(model: Model) -> bool:
    """Whether the last layer with weights has no sigmoid or softmax after it."""
    program = model.lower([model.inputs[0].shape], training=False)
    after = {program.outputs[0]}
    for step in (step for step in reversed(program.instructions) if step.output in after):
        if step.layer.weights:
            break
        kind = getattr(step.layer, "activation", step.layer.name)
        if kind in ("sigmoid", "softmax"):
            return False
        after.update(step.inputs)
    return True
