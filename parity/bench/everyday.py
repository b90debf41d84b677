"""The work around a model: reading photos, cropping, saving and loading.

`library` is "keras" or "minidl", and both are given the same calls.
"""

import tempfile
from importlib import import_module
from pathlib import Path

from parity.bench import networks
from parity.bench.timing import Run, repeating


def read_folder(folder: Path, library: str, photos: str) -> Run:
    """From a folder's name to the end of one pass over its 224×224 batches."""
    read = import_module(library).utils.image_dataset_from_directory
    return repeating(lambda: sum(1 for _ in read(folder / photos, image_size=(224, 224))))


def save(folder: Path, library: str, network: str) -> Run:
    model = networks.build(import_module(library), network, folder)
    path = Path(tempfile.mkdtemp(), "model.keras")
    return repeating(lambda: model.save(path))


def load(folder: Path, library: str, network: str) -> Run:
    keras, path = import_module(library), Path(tempfile.mkdtemp(), "model.keras")
    networks.build(keras, network, folder).save(path)
    return repeating(lambda: keras.models.load_model(path))


def cut_crops(folder: Path, export: str) -> Run:
    from minidl.data import crops

    return repeating(lambda: crops.cut_crops(folder / export))


def decode_frames(folder: Path, export: str) -> Run:
    """The least that a plain cropping script would do: decode each frame in turn."""
    from PIL import Image

    paths = sorted((folder / export).rglob("*.jpg"))
    return repeating(lambda: sum(Image.open(path).convert("RGB").width for path in paths))
