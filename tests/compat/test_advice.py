import importlib.util
import subprocess
import sys

import pytest

import minidl


@pytest.mark.parametrize(
    ("line", "kind", "advice"),
    [
        ("minidl.layers.LSTM", AttributeError, "layers for images"),
        ("from minidl.layers import Dense, Conv1D", ImportError, "no 'Conv1D'.*layers for images"),
        ("from minidl.utils import split_dataset", ImportError, "dataset.take"),
        ("from minidl.applications import Xception", ImportError, "MobileNetV2"),
        ("from minidl.applications.xception import Xception", ModuleNotFoundError, "MobileNetV2"),
        ("from minidl.layers.experimental.preprocessing import X", ImportError, "layers itself"),
        ("minidl.layers.experimental", AttributeError, "layers itself"),
        ("from minidl.keras.layers import Dense", ImportError, "Leave out"),
        ("import minidl.tf as tf", ImportError, "from minidl import tf"),
        ("from minidl import mixed_precision", ImportError, "float32"),
        ("from minidl import tensorflow_datasets", ImportError, "minidl.datasets has"),
        ("import minidl.keras_hub", ImportError, "pretrained models"),
        ("from minidl.datasets import imdb", ImportError, "get_file"),
        ("from minidl import nothing", ImportError, "^minidl has no 'nothing'.$"),
        ("minidl.Sequential().fit_generator", AttributeError, "Sequential has no.*fit, evaluate"),
        ("minidl.tf.GradientTape()", AttributeError, "^minidl.tf has no.*model.gradients"),
        ("minidl.tf.config.threading", AttributeError, "^minidl.tf.config has no"),
        ("minidl.tf.data.Dataset.list_files", AttributeError, "image_dataset_from_directory"),
        ("minidl.optimizers.Adam(lr=0.1)", ValueError, "learning_rate="),
    ],
)
def test_a_name_that_we_lack_gets_advice(line, kind, advice):
    with pytest.raises(kind, match=advice):
        exec(line, {"minidl": minidl})


def test_asking_whether_a_name_exists_still_works():
    assert not hasattr(minidl.layers, "LSTM")
    assert getattr(minidl, "mixed_precision", None) is None
    assert importlib.util.find_spec("minidl.nothing") is None


def test_importing_minidl_leaves_files_and_random_numbers_for_later():
    later = "{'minidl.saving', 'minidl.formats.model_file', 'numpy.random', 'numba'}"
    code = f"import sys, minidl; assert not {later} & sys.modules.keys(); minidl.models.load_model"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_core_runs_without_compat():
    code = (
        "import sys, minidl.utils, minidl.applications, minidl.workflow.commands.cli\n"
        "assert not [name for name in sys.modules if name.startswith('minidl.compat')]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
