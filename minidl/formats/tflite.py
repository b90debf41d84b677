"""Making a TFLite file from a SavedModel, and running one to see what it answers."""

import warnings

import numpy as np

from minidl.support.cores import cores
from minidl.support.files import PathLike


def convert(saved_model: str, int8: bool) -> bytearray:
    """The file's bytes. `int8` rounds the weights to 8 bits.

    Values between layers are then scaled as they come. That needs no sample images, and it spares a
    transformer, whose values have rare but huge peaks.
    """
    import tensorflow as tf
    from tensorflow.lite.python import schema_py_generated as schema

    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT] if int8 else []
    content = bytearray(converter.convert())

    # The converter lists several outputs in any order, but programs ask for them by position.
    model = schema.Model.GetRootAs(content)
    signature = model.SignatureDefs(0)
    outputs = [signature.Outputs(at) for at in range(signature.OutputsLength())]
    outputs.sort(key=lambda one: (len(one.Name()), one.Name()))  # output_0, output_1...
    listed = model.Subgraphs(signature.SubgraphIndex()).OutputsAsNumpy()
    listed[:] = [one.TensorIndex() for one in outputs]
    return content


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
