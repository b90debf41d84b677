"""SavedModel, TFLite and ONNX, which Keras writes from a copy of the model made for prediction."""

import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from minidl.formats import archive, interface, tflite, weights
from minidl.formats.writer import Writer, layers_in_training
from minidl.layers import BatchNormalization
from minidl.support.arguments import one_of
from minidl.support.files import PathLike, replacing, writable_folder

FORMATS = ("tf_saved_model", "saved_model", "tflite", "litert", "onnx")
_LITE = ("tflite", "litert")
_BY_SUFFIX = {".tflite": "tflite", ".onnx": "onnx"}


def export(
    model: Any,
    path: PathLike,
    format: str | None = None,
    int8: bool = False,
    notes: dict[str, Any] | None = None,
) -> dict[str, int]:
    """Write `path`, and beside it `<path>.json` with the class names, preprocessing and `notes`.

    `int8` stores a TFLite file's weights in 8 bits, and returns its bytes "before" and "after".
    """
    target = Path(path).expanduser().resolve()
    format = one_of("format", format or _BY_SUFFIX.get(target.suffix, FORMATS[0]), *FORMATS)
    folder = format.endswith("saved_model")
    if target.suffix == ".keras":
        raise ValueError(f"{path} is named as a model file. Use model.save, or another name.")
    if _BY_SUFFIX.get(target.suffix, format) not in (format, format.replace("litert", "tflite")):
        raise ValueError(f"{path} is named as another format than {format!r}.")
    if int8 and format not in _LITE:
        raise ValueError(f"--int8 is for TFLite. Name a .tflite file; got {path}.")
    beside = target.with_name(f"{target.name}.json")
    _check_free(target, folder, beside)
    _refuse_training_calls(model)
    extra, modules = ("onnx", ["tf2onnx"]) if format == "onnx" else ("keras", [])
    if not all(map(importlib.util.find_spec, ["keras", "tensorflow", *modules])):
        raise ImportError(
            f'Exporting to {format} needs an extra: in minidl\'s clone, pip install -e ".[{extra}]"'
        )

    config = Writer(model, for_export=True).config()
    with tempfile.TemporaryDirectory(prefix=".export.", dir=writable_folder(target.parent)) as temp:
        copy, made = Path(temp, "copy.keras"), Path(temp, "made")
        members = {archive.CONFIG: json.dumps(config).encode()}
        archive.write(copy, members | {archive.WEIGHTS: weights.write(model)})
        sizes = _convert(copy, made, format, int8)
        if folder:  # file by file, so that whatever else is kept in the folder stays
            shutil.copytree(made, target, copy_function=os.replace, dirs_exist_ok=True)
        else:
            with replacing(target) as partial:
                made.replace(partial)
    with replacing(beside) as partial:
        partial.write_text(
            json.dumps(interface.spelled_out(model) | (notes or {}), indent=2) + "\n",
            encoding="utf-8",
        )
    return sizes


def _refuse_training_calls(model: Any) -> None:
    """An export draws no random numbers and measures no batch, so it would answer differently."""
    training = layers_in_training(model, False)
    for layer in (one for one in model.all_layers() if one in training):
        if "seed" in vars(layer) or (isinstance(layer, BatchNormalization) and layer.trainable):
            raise ValueError(
                f"{layer!r} is called with training=True, so it acts in prediction as it does in "
                "training, which an export cannot do. Build the model without that flag, and give "
                "it these weights."
            )


def _check_free(target: Path, folder: bool, beside: Path) -> None:
    """An export replaces only an earlier one of its kind."""
    if target.is_dir():
        free = folder and ((target / "saved_model.pb").exists() or not any(target.iterdir()))
    else:
        free = not (folder and target.exists())
    if not free or (beside.exists() and b'"input_size"' not in beside.read_bytes()):
        taken = beside if free else target
        raise FileExistsError(f"{taken} exists and is no earlier export. Choose another path.")


def _convert(source: Path, target: Path, format: str, int8: bool) -> dict[str, int]:
    import keras

    model = keras.models.load_model(source)
    inputs = [keras.InputSpec("float32", one.shape, name=one.name) for one in model.inputs]
    options = {"input_signature": inputs if len(inputs) == 1 else [inputs], "verbose": False}
    if format == "onnx":
        _teach_onnx_erfc()
    if format not in _LITE:
        model.export(str(target), "onnx" if format == "onnx" else "tf_saved_model", **options)
        return {}
    model.export(saved := str(source.with_name("saved")), **options)
    before = target.write_bytes(tflite.convert(saved, int8=False))
    if not int8:
        return {}
    return {"before": before, "after": target.write_bytes(tflite.convert(saved, int8=True))}


def _teach_onnx_erfc() -> None:
    """TensorFlow writes GELU with erfc, which ONNX lacks and tf2onnx passes on. It is 1 − erf."""
    from tf2onnx import utils
    from tf2onnx.handler import tf_op

    @tf_op("Erfc")
    class Erfc:
        @classmethod
        def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
            dtype = utils.map_onnx_to_numpy_type(graph.get_dtype(node.output[0]))
            one = graph.make_const(utils.make_name("one"), np.ones((), dtype))
            erf = graph.make_node("Erf", list(node.input))
            node.type = "Sub"
            graph.replace_inputs(node, [one.output[0], erf.output[0]])
