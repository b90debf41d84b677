"""MNIST: 70,000 handwritten digits, by Yann LeCun and Corinna Cortes (CC BY-SA 3.0)."""

import numpy as np

from minidl.datasets import download

SHA256 = "731c5ac602752760c8e48fbffcf8c3b850d9dc2a2aedcf2cc48468fc17b673d1"


def load_data(path: str = "mnist.npz") -> tuple[download.Split, download.Split]:
    """(x_train, y_train), (x_test, y_test): uint8 images (N, 28, 28) and labels (N,)."""
    file = download.get_file(path, download.KERAS_DATASETS + "mnist.npz", file_hash=SHA256)
    with np.load(file) as arrays:
        return (arrays["x_train"], arrays["y_train"]), (arrays["x_test"], arrays["y_test"])
