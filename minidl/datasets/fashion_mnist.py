"""Fashion-MNIST: 70,000 pictures of ten kinds of clothing, by Zalando Research (MIT licence)."""

import gzip

import numpy as np

from minidl.datasets import download

SHA256 = {
    "train-images-idx3": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
    "train-labels-idx1": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
    "t10k-images-idx3": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
    "t10k-labels-idx1": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
}


def load_data() -> tuple[download.Split, download.Split]:
    """(x_train, y_train), (x_test, y_test): uint8 images (N, 28, 28) and labels (N,)."""
    x_train, y_train, x_test, y_test = map(_array, SHA256)
    return (x_train, y_train), (x_test, y_test)


def _array(part: str) -> np.ndarray:
    """An IDX file holds three bytes for its type, one for its rank, its shape, and its values."""
    name = f"{part}-ubyte.gz"
    path = download.get_file(
        name,
        download.KERAS_DATASETS + name,
        file_hash=SHA256[part],
        cache_subdir="datasets/fashion-mnist",
    )
    with gzip.open(path) as file:
        rank = file.read(4)[3]
        shape = np.frombuffer(file.read(4 * rank), ">u4")
        return np.frombuffer(bytearray(file.read()), np.uint8).reshape(shape)
