"""CIFAR-10: 60,000 small photos in ten classes, by Alex Krizhevsky."""

import numpy as np

from minidl.datasets.cifar import read_archive
from minidl.datasets.download import Split

SHA256 = "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"


def load_data() -> tuple[Split, Split]:
    """(x_train, y_train), (x_test, y_test): uint8 images (N, 32, 32, 3) and labels (N, 1)."""
    (x_train, y_train), (x_test, y_test) = read_archive(
        "cifar-10-python.tar.gz",
        "cifar-10-batches-py-target_archive",
        SHA256,
        training=[f"data_batch_{number}" for number in range(1, 6)],
        test="test_batch",
        labels=b"labels",
    )
    return (x_train, y_train.astype(np.uint8)), (x_test, y_test.astype(np.uint8))
