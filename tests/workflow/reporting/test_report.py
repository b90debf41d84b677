import csv
import json
import shutil
import sys

import numpy as np
import pytest

from minidl import Input, Sequential, layers, workflow
from minidl.workflow.reporting.heatmaps import grad_cam, last_feature_map
from minidl.workflow.run.folder import RunFolder, read_csv, write_csv
from tests.workflow.photos import STRONG, TINTS, write_classes

MARKUP, FORMULA = "<b>=1+1", "=$x^^$ [red]"

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no < in a name")


@pytest.fixture(scope="module")
def odd_run(tmp_path_factory):
    """A run with odd class names, and seven validation images under the wrong label."""
    root = tmp_path_factory.mktemp("odd")
    write_classes(root / "data/train", {MARKUP: 24, FORMULA: 24})
    write_classes(root / "data/val", {MARKUP: 12}, seed=1)
    write_classes(root / "data/val", {FORMULA: 7}, seed=2, tints=TINTS)
    write_classes(root / "data/test", {MARKUP: 2, FORMULA: 2}, seed=3)
    workflow.train(root / "data", root / "run", model="cnn", size=16, epochs=4, weights=None)
    return root / "run"


def test_the_report_in_a_browser(odd_run, tmp_path, page):
    plan = (odd_run / "plan.toml").read_text(encoding="utf-8")
    plan = plan.replace(f'"{MARKUP}" = ""', f'"{MARKUP}" = "<script>alert(1)</script> red"')
    (odd_run / "plan.toml").write_text(
        plan.replace("risks = []", "risks = ['One room']"), encoding="utf-8"
    )
    workflow.evaluate(odd_run)
    alone = shutil.copy(workflow.report(odd_run), tmp_path / "alone.html")

    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(alone.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
    assert complaints == []
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("b, script").count() == 0
    assert page.locator("#classes td:first-child").all_inner_texts() == [MARKUP, FORMULA]
    assert "<script>alert(1)</script> red" in page.inner_text("#counts")
    assert "One room" in page.inner_text("body")
    assert page.inner_text("#accuracy") == f"{12 / 19:.1%}"
    assert "scored 1 time." in page.inner_text("#test-uses")
    assert page.locator("#baselines .interval").count() == 3
    assert page.locator("#right img").count() == 2 * 12
    assert page.locator("#wrong img").count() == 2 * 7
    assert f"val/{FORMULA}/0.png" in page.inner_text("#wrong")
    assert page.is_visible("#curves") and page.is_visible("#confusion")
    assert page.inner_text("#command").startswith("minidl train ")
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375


def test_odd_names_stay_text_in_the_csv_and_the_terminal(minidl, odd_run):
    for name in ("predictions.csv", "split.csv"):
        with (odd_run / name).open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert {MARKUP, f"'{FORMULA}"} <= cells
        assert not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)
    assert {row["label"] for row in RunFolder(odd_run).split_rows()} == {MARKUP, FORMULA}
    printed = minidl("compare", odd_run, odd_run).out
    assert MARKUP in printed and FORMULA in printed


def test_any_name_comes_back_from_a_csv(tmp_path):
    names = ["=1", "'=1", "'tis", "-1", 'a,"b"\r\nc', "猫", "\udce9"]
    write_csv(tmp_path / "names.csv", ["name"], [[name] for name in names])
    assert [row["name"] for row in read_csv(tmp_path / "names.csv", ["name"])] == names


def test_planted_wrong_labels_are_doubted_whatever_the_model(tmp_path):
    data = write_classes(tmp_path / "data/train", {"a": 40, "b": 40}, side=48, tints=STRONG)
    write_classes(tmp_path / "data/val", {"a": 4, "b": 4}, seed=1, side=48, tints=STRONG)
    for index in range(2):
        (data / f"a/{index}.png").rename(data / f"b/wrong{index}.png")
    metrics = workflow.train(tmp_path / "data", tmp_path / "run", model="prototype")
    assert metrics["validation"]["accuracy"] == 1
    doubtful = json.loads((tmp_path / "run/evidence.json").read_bytes())["doubtful"]
    assert {"train/b/wrong0.png", "train/b/wrong1.png"} <= set(doubtful["paths"])
    assert len(doubtful["paths"]) < 0.05 * doubtful["examined"]


def test_the_heat_lies_on_what_decided_the_answer():
    chain = [Input((8, 8, 3)), layers.Conv2D(2, 1, use_bias=False), layers.ReLU()]
    answer = layers.Dense(2, "softmax", use_bias=False)
    model = Sequential([*chain, layers.GlobalAveragePooling2D(), answer])
    model.set_weights([np.eye(3, 2)[None, None], np.eye(2)])
    chain[1].trainable = False
    images = np.zeros((2, 8, 8, 3), np.float32)
    images[:, 1, 2, 0] = images[:, 6, 5, 1] = 50
    heat = grad_cam(model, images, np.array([0, 1]), last_feature_map(model))
    assert np.argwhere(heat).tolist() == [[0, 1, 2], [1, 6, 5]]
    assert [layer.trainable for layer in model.layers] == [False, True, True, True]
