"""`tf.data`."""

from minidl.compat.tf.system import namespace
from minidl.data.dataset import AUTOTUNE, Dataset
from minidl.data.stream import UNKNOWN_CARDINALITY
from minidl.support.missing import fallback

__all__ = ["AUTOTUNE", "UNKNOWN_CARDINALITY", "Dataset", "experimental"]

experimental = namespace(
    "data.experimental", AUTOTUNE=AUTOTUNE, cardinality=lambda dataset: dataset.cardinality()
)

__getattr__ = fallback(__name__)
