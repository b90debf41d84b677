"""What to write in place of each name of Keras and TensorFlow that minidl lacks."""

import pkgutil
import re
from typing import Any

# Names that Keras keeps in a core module, and minidl in this package.
STAND_INS = {
    "minidl.Model.from_config": "minidl.saving.architecture:model_from_config",
    "minidl.constraints": "minidl.compat.constraints",
    "minidl.keras": "minidl",
    "minidl.ops.image": "minidl.compat.image_ops",
    "minidl.tf": "minidl.compat.tf",
    "minidl.utils.PyDataset": "minidl.compat.sequence:PyDataset",
    "minidl.utils.Sequence": "minidl.compat.sequence:PyDataset",
    "minidl.compat.tf.Variable": "minidl:Variable",
    **{
        f"minidl.{module}.{verb}": f"minidl.saving:{verb}_keras_object"
        for module in ("initializers", "layers", "losses", "metrics", "optimizers", "regularizers")
        for verb in ("serialize", "deserialize")
    },
}

_READ_FILES = (
    "Read images with minidl.utils.image_dataset_from_directory or minidl.data.read_image, and "
    "handle paths with pathlib."
)

# A pattern for the end of a dotted name, and the advice. The first match counts.
ADVICE = {
    r"minidl\.keras": "Leave out `.keras`: write `from minidl.layers import Dense`.",
    r"minidl\.tf": "Write `from minidl import tf`.",
    r"GradientTape|gradients": (
        "Call model.gradients(x, y), whose at= also gives the gradient at any layer. For a "
        "training step of your own, use model.forward, which returns its backward pass."
    ),
    r"tf\.(io|strings|string)|image\.decode_\w+|list_files|TFRecordDataset": _READ_FILES,
    r"interleave|flat_map": "Write a Python generator, and pass it to Dataset.from_generator.",
    r"py_function|numpy_function": "Dataset.map gives NumPy arrays: call the function itself.",
    r"lite": 'Write the file with model.export("model.tflite").',
    r"saved_model": 'Write one with model.export("folder"). To load it here, save it as .keras.',
    r"tensorflow_datasets|tfds|datasets\.\w+": (
        "minidl.datasets has mnist, fashion_mnist, cifar10 and cifar100. For other images, "
        "download them with minidl.utils.get_file and use image_dataset_from_directory."
    ),
    r"applications\.\w+|keras_hub|keras_cv|tensorflow_hub|hub": (
        "The pretrained models are EfficientNetB0, MobileNetV2, ResNet50 and VGG16, in "
        "minidl.applications. Use each with its own preprocess_input."
    ),
    r"(fit|evaluate|predict)_generator": "fit, evaluate and predict take generators themselves.",
    r"predict_classes": "Write model.predict(x).argmax(axis=-1), or > 0.5 for a single output.",
    r"predict_proba": "predict gives the probabilities.",
    r"layers\.(experimental|preprocessing|core|convolutional|advanced_activations)": (
        "Every layer is in minidl.layers itself: write layers.Rescaling or layers.RandomFlip."
    ),
    r"layers\.(LSTM|GRU|SimpleRNN|RNN|Bidirectional|TimeDistributed|ConvLSTM2D|\w+[13]D)": (
        "minidl has the layers for images: none that is recurrent, and no 1D or 3D convolution."
    ),
    r"layers\.\w+": "For a layer of your own, subclass Layer and write its call or its forward.",
    r"optimizers\.(legacy|experimental)": "The optimizers are in minidl.optimizers itself.",
    r"optimizers\.\w+": "Use one of minidl.optimizers, or subclass Optimizer and write its update.",
    r"losses\.\w+": "Pass compile a function of (y_true, y_pred), written with minidl.ops.",
    r"metrics\.\w+": "For a metric of your own, subclass Metric and write its scores.",
    r"BackupAndRestore": "Save with ModelCheckpoint; then load_model, and fit with initial_epoch.",
    r"callbacks\.\w+": "For a callback of your own, subclass Callback or use LambdaCallback.",
    r"np_utils|vis_utils": "to_categorical and plot_model are in minidl.utils itself.",
    r"split_dataset": "Use dataset.take(n) and dataset.skip(n), which never overlap.",
    r"constraints(\.\w+)?": "To keep weights small, use a regularizer or optimizers.AdamW.",
    r"python|device_lib": "Use the public names, such as tf.config.list_physical_devices.",
    r"mixed_precision": "Leave it out: a CPU computes in float32.",
    r"Session|placeholder|v1|get_session|set_session": (
        "That is TensorFlow 1's way. Call a model on arrays, and it computes at once."
    ),
    r"tf\.summary": "Pass callbacks.TensorBoard to fit, or write with tensorboardX.SummaryWriter.",
    r"preprocessing\.(text|sequence)": "minidl is for images.",
    r"minidl\.(config|image|nn|math|float32|cast|expand_dims)": (
        "For TensorFlow's names, write `from minidl import tf`."
    ),
    r"(tf|backend|ops)(\.\w+)+": "Compute with NumPy, or inside a model with minidl.ops.",
}


def stand_in(path: str) -> Any:
    """What stands in for the dotted name `path`, or None."""
    return pkgutil.resolve_name(STAND_INS[path]) if path in STAND_INS else None


def advice_for(path: str) -> str:
    """The advice for a dotted name, or an empty string."""
    matches = (text for end, text in ADVICE.items() if re.search(rf"(^|\.)({end})$", path))
    return next(matches, "")


def message(path: str) -> str:
    """The text of the error for a dotted name that minidl lacks."""
    owner, _, name = path.replace("minidl.compat.tf", "minidl.tf").rpartition(".")
    return f"{owner} has no {name!r}. {advice_for(path)}".rstrip()
