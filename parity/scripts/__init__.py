"""Plain Keras scripts, and all that has to change for minidl to run them."""

import re
from pathlib import Path


def keras_source(name: str) -> str:
    """The text of the script `name` in this folder, as written for Keras."""
    return (Path(__file__).parent / f"{name}.py").read_text(encoding="utf-8")


def for_minidl(source: str) -> str:
    """`source` with its imports changed, and `tf.data` replaced by `minidl.data`."""
    for old, new in [
        (r"^import keras$", "import minidl as keras"),
        (r"^from keras\b", "from minidl"),
        (r"^import tensorflow as tf\n", ""),
        (r"\btf\.data\.", "keras.data."),
    ]:
        source = re.sub(old, new, source, flags=re.MULTILINE)
    return source
