"""Running an exported TFLite file, to see what it answers."""

import warnings

import numpy as np

from minidl.support.cores import cores
from minidl.support.files import PathLike


class TFLiteModel:
    """A file with one input. Calling it on one sample gives its first output for that sample."""

    def __init__(self, path: PathLike) -> None:
        import tensorflow as tf

        with warnings.catch_warnings(action="ignore"):  # it advertises a separate package
            self._interpreter = tf.lite.Interpreter(str(path), num_threads=cores())
        self._interpreter.allocate_tensors()

    def __call__(self, sample: np.ndarray) -> np.ndarray:
        lite = self._interpreter
        lite.set_tensor(lite.get_input_details()[0]["index"], sample[None].astype(np.float32))
        lite.invoke()
        return lite.get_tensor(lite.get_output_details()[0]["index"])[0]
