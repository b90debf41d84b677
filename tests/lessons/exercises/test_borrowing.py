"""An answer that is imported does not pass, however it is spelled. An honest one does."""

import sys
from pathlib import Path

import pytest

import minidl
from lessons.exercises.exercise import catalog, find

CATALOG = "lessons.exercises.catalog"
RELU = find(catalog(), "relu")
OWN_CLASS = "import minidl\nclass ReLU(minidl.Layer):\n    "
WRAPPER = OWN_CLASS + "def forward(self, x, training):\n        "


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("relu", "from minidl.layers import ReLU"),
        ("relu", "from minidl.layers import *"),
        ("relu", "import minidl as m\nReLU = m.layers.ReLU"),
        ("relu", "from minidl import layers\nclass ReLU(layers.ReLU): pass"),
        ("relu", "from minidl import layers\ndef ReLU(): return layers.Activation('relu')"),
        ("relu", "ReLU = __import__('minidl').layers.ReLU"),
        ("relu", "from helper import ReLU"),
        ("relu", WRAPPER + "return minidl.layers.ReLU().forward(x, training)"),
        ("relu", WRAPPER + "return minidl.ops.relu.formula(x)"),
        ("relu", WRAPPER + "from helper import both; return both(x)"),
        ("relu", WRAPPER + f"from {CATALOG}.ex01_relu import ReLU as R; return R().forward(x, 1)"),
        ("relu", OWN_CLASS + "forward = minidl.layers.ReLU.forward"),
        ("relu", OWN_CLASS + "def call(self, x): return minidl.ops.relu(x)"),
        ("relu", OWN_CLASS + "def call(self, x): return x * (x > 0)"),
        ("relu", f"from {CATALOG} import ex01_relu as e\nclass ReLU(e.ReLU): pass"),
        ("relu", f"from {CATALOG} import ex01_relu as e\nReLU = lambda: e.ReLU()"),
        ("relu", f"import importlib\nReLU = importlib.import_module('{CATALOG}.ex01_relu').ReLU"),
        ("relu", f"import runpy\nReLU = runpy.run_path({str(RELU.path)!r})['ReLU']"),
        ("relu", "from lessons.exercises.exercise import *\nexec(find(catalog(), '1').solution())"),
        ("softmax", "from minidl.ops import softmax"),
        ("softmax", "from minidl.activations import softmax"),
        ("softmax", "import functools, minidl\nsoftmax = functools.partial(minidl.ops.softmax)"),
        ("softmax", "import minidl\ndef softmax(x): return minidl.ops.softmax(x)"),
        (
            "softmax",
            "from minidl import ops\nimport numpy as np\n"
            "softmax = lambda x: np.apply_along_axis(ops.softmax, -1, x)",
        ),
        ("adam", "from minidl.optimizers import Adam"),
        ("dense_forward", f"from {CATALOG}.ex03_dense import Dense"),
        ("layer_norm", "from minidl.layers import LayerNormalization"),
    ],
)
def test_an_imported_answer_fails(name, text, judge):
    helper = "from minidl.layers import ReLU\ndef both(x): return ReLU().forward(x, True)"
    result = judge(find(catalog(), name), text, helper=helper)
    assert (result["status"], result["slips"]) == ("failed", ["borrowed"]), result["message"]


@pytest.mark.parametrize("exercise", catalog(), ids=lambda one: one.name)
def test_no_exercise_passes_by_importing_the_catalog(exercise, judge):
    assert judge(exercise, f"from {CATALOG}.{exercise.path.stem} import *")["slips"] == ["borrowed"]


@pytest.mark.parametrize("name", ["ball_cnn", "milestone_digits"])
def test_a_network_of_borrowed_layers_fails(name, judge):
    exercise = find(catalog(), name)
    relu = "from minidl import layers\nclass ReLU(layers.ReLU): pass"
    assert judge(exercise, exercise.solution(), ex01_relu=relu)["status"] == "failed"


def test_a_student_may_compare_with_minidl_and_use_files_of_their_own(judge):
    exercise = find(catalog(), "relu")
    text = exercise.solution().replace("(x > 0)", "positive(x)") + (
        "from helper import positive\n"
        "from minidl import gradcheck, layers\n"
        "print(gradcheck.check_layer(ReLU(), np.ones((2, 2))), layers.ReLU()(np.ones((1, 2))))\n"
    )
    result = judge(exercise, text, helper="def positive(x): return x > 0")
    assert result["status"] == "passed", result["message"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["digits", "ball_cnn", "transformer"])
def test_a_milestone_trains_without_the_mathematics_of_minidl(name):
    exercise, files = find(catalog(), f"milestone_{name}"), set()
    milestone = __import__(f"{CATALOG}.{exercise.path.stem}", fromlist=["trained"])
    sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
    try:
        milestone.trained()
    finally:
        sys.setprofile(None)
    root = Path(minidl.__file__).parent
    used = {Path(file).relative_to(root) for file in files if Path(file).is_relative_to(root)}
    assert Path("layer.py") in used
    assert not {path.parts[0] for path in used} & {"layers", "ops", "losses", "fast", "training"}
    assert Path("graph/backprop.py") not in used
