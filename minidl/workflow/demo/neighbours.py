"""The training photos nearest to a new one, for any classifier that `minidl train` makes."""

from typing import Any

import numpy as np

from minidl import ops
from minidl.data import read_images
from minidl.support.terminal import note
from minidl.training.model import Model
from minidl.workflow.answering import Classifier
from minidl.workflow.demo.photos import Photos
from minidl.workflow.run.folder import RunFolder
from minidl.workflow.run.nearest import nearest_photos

SHOWN = 5
MOST_COMPARED = 1000  # training photos, for a model that has to see them again at every start


class Neighbours:
    """The default model remembers its photos. Others compare what their last layer is given."""

    def __init__(self, run: RunFolder, classifier: Classifier, photos: Photos) -> None:
        self.run, self.classifier, self.photos = run, classifier, photos
        self.names: list[str] = []
        if classifier.inner:
            return
        names = [name for name, row in photos.rows.items() if row["split"] == "train"]
        spread = np.linspace(0, len(names) - 1, min(len(names), MOST_COMPARED)).astype(int)
        found = {path: names[at] for at in spread if (path := photos.find(names[at]))}
        if found:
            note(f"Looking at {len(found)} training photos, to compare new ones with.")
            loaded = read_images(list(found), classifier.size, **classifier.options)
            self.names = [name for path, name in found.items() if path not in loaded.unreadable]
            model = classifier.model
            self.features = Model(model.inputs, model.layers[-1].input)
            memory = self.features.predict(loaded.images, verbose=0)
            self.mean = memory.mean(axis=0)  # what all photos share would make them all alike
            self.memory = ops.normalize(memory - self.mean)

    def of(self, image: np.ndarray) -> list[dict[str, Any]]:
        """The `path` within the data, `label` and `similarity` of each, the nearest first."""
        if self.classifier.inner:
            return nearest_photos(self.run, self.classifier.model, image[None], SHOWN)[0]
        if not self.names:
            return []
        features = self.features.predict_on_batch(image[None]) - self.mean
        cosines = self.memory @ ops.normalize(features)[0]
        return [
            {**self.photos.rows[self.names[at]], "similarity": float(cosines[at])}
            for at in np.argsort(-cosines)[:SHOWN]
        ]
