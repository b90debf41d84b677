"""`python -m parity`: its files, its page in a browser, and its refusals."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from minidl.data import synthetic
from parity import studies
from parity.__main__ import main, parse, plans_for

MARKUP = "<i>=1+1 $a_$"


def test_the_page_in_a_browser(quick_report, tmp_path, page):
    data = replace(synthetic.batters((4, 3), size=24), class_names=[MARKUP, *"bcde"])
    status, results = quick_report("ball", tmp_path, "--seeds", 2, data=data)
    assert (status, results["passed"]) == (0, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.html", "results.json"]

    requests, address = [], (tmp_path / "report.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto(address)
    assert [url for url in requests if not url.startswith("data:")] == [address]
    assert page.inner_text("#verdict").startswith("Passed. All 107 comparisons")
    assert page.locator("#summary td.passed").count() == 4
    assert page.locator("img").count() >= 5
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    text = page.inner_text("body")
    assert f"Classes: {MARKUP}, b" in text
    assert f"keras {results['versions']['keras']}" in text
    mean = results["studies"]["ball"]["training"]["sides"]["minidl"]["mean_accuracy"]
    assert f"{mean:.3f} in minidl" in text


def test_the_command_on_class_folders(tmp_path):
    folder = synthetic.ball_crops((6, 4), size=16).write(tmp_path / "crops")
    command = [sys.executable, "-m", "parity", "prototype", "--data", folder, "--out", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == f"Passed. See {tmp_path / 'report.html'}"
    study = json.loads((tmp_path / "results.json").read_bytes())["studies"]["prototype"]
    assert study["images"] == {"train": 12, "validation": 8, "size": 64}
    theirs, ours = study["training"]["sides"].values()
    assert ours["answers"] == theirs["answers"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not give the peak")
def test_a_side_s_memory_is_its_own():
    """This process holds TensorFlow, and the new one must not be charged for it."""
    import tensorflow  # noqa: F401

    assert studies.in_own_process("machine.peak_megabytes") < 300


def test_options_replace_the_defaults():
    plans = plans_for(parse(["--epochs", "7", "--seeds", "4"]))
    assert {name: plan.epochs for name, plan in plans.items()} == {
        "ball": (7,),
        "prototype": (),
        "transfer": (7, studies.PLANS["transfer"].epochs[1]),
    }
    assert plans["transfer"].seeds == 4


@pytest.mark.parametrize("arguments", [["--seeds", "0"], ["--epochs", "-1"], ["resnet"]])
def test_a_bad_option_is_refused(arguments, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(arguments)
    assert arguments[-1] in capsys.readouterr().err


@pytest.mark.parametrize(
    "arguments",
    [
        ["prototype", "--seeds", "2"],
        ["ball", "--fine-tune-epochs", "2"],
        ["transfer", "--weights", "other.keras"],
    ],
)
def test_an_option_that_cannot_apply_is_refused(arguments):
    with pytest.raises(ValueError, match=arguments[1]):
        plans_for(parse(arguments))


def test_only_an_earlier_report_is_replaced(quick_report, tmp_path):
    assert [quick_report("prototype", tmp_path)[0] for _ in range(2)] == [0, 0]
    (tmp_path / "report.html").write_text("my own report", encoding="utf-8")
    with pytest.raises(OSError, match="not a parity report"):
        main(["prototype", "--out", str(tmp_path)])
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == "my own report"


def test_without_keras_the_message_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setattr("parity.__main__.find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"\.\[keras\]"):
        main(["ball", "--out", str(tmp_path)])
