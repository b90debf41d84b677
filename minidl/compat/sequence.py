"""The base class of Keras's hand-written datasets."""

from collections.abc import Iterator
from typing import Any


class PyDataset:
    """Subclass this with `__len__` and a `__getitem__` that returns a batch: (x, y), or x.

    Keras also calls it `Sequence`. The arguments only say how Keras prepares batches ahead; here
    each is made when it is needed, with the same result.
    """

    def __init__(
        self, workers: int = 1, use_multiprocessing: bool = False, max_queue_size: int = 10
    ) -> None:
        self.workers, self.use_multiprocessing = workers, use_multiprocessing
        self.max_queue_size = max_queue_size

    def __getitem__(self, index: int) -> Any:
        raise NotImplementedError(f"{type(self).__name__} needs a __getitem__ that gives a batch.")

    def __len__(self) -> int:
        """The number of batches. A subclass may give `num_batches` instead, as in Keras 3."""
        if (count := getattr(self, "num_batches", None)) is None:
            raise NotImplementedError(f"{type(self).__name__} needs a __len__: its batch count.")
        return count

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def on_epoch_begin(self) -> None:
        """`fit` calls this before each epoch."""

    def on_epoch_end(self) -> None:
        """`fit` calls this after each epoch: the place to shuffle."""
