"""The archive format that CIFAR-10 and CIFAR-100 share."""

import pickle
import tarfile
import warnings
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from minidl.datasets import download


def read_archive(
    name: str, cached_as: str, sha256: str, training: Sequence[str], test: str, labels: bytes
) -> tuple[download.Split, download.Split]:
    """The training and test samples, from the batches of those names in the archive.

    A batch is a pickle, and a pickle can run code. So each is read from the archive whose hash has
    just been checked, never from an extracted copy.
    """
    path = download.get_file(cached_as, download.KERAS_DATASETS + name, file_hash=sha256)
    batches = {}
    with tarfile.open(path) as archive, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # NumPy remarks on how Python 2 wrote the arrays
        for member in archive:
            part = PurePosixPath(member.name).name
            if part in (*training, test) and (file := archive.extractfile(member)):
                batches[part] = pickle.load(file, encoding="bytes")

    def joined(parts: Sequence[str]) -> download.Split:
        planes = np.concatenate([batches[part][b"data"] for part in parts]).reshape(-1, 3, 32, 32)
        numbers = np.concatenate([batches[part][labels] for part in parts])
        return np.ascontiguousarray(planes.transpose(0, 2, 3, 1)), numbers[:, None]

    return joined(training), joined([test])
