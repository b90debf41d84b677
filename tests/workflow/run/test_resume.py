import errno
import itertools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from minidl import Input, Sequential, layers, workflow
from minidl.saving import load_model
from minidl.workflow.run.checkpoints import Checkpoints
from minidl.workflow.run.folder import RunFolder
from tests.workflow.photos import contents

CNN = ("--model", "cnn", "--size", "16", "--epochs", "4", "--pixels-only")


def assert_same_result(run, other):
    np.testing.assert_equal(
        *(load_model(one / "model.keras").get_weights() for one in (run, other))
    )
    assert json.loads((run / "metrics.json").read_bytes()) == json.loads(
        (other / "metrics.json").read_bytes()
    )
    assert {path.name for path in run.iterdir()} == {path.name for path in other.iterdir()}


@pytest.fixture
def fail_at(monkeypatch):
    """Make the nth file from now fail just before it takes its place."""
    replace = Path.replace

    def arm(nth, error):
        calls = itertools.count(1)

        def failing(path, target):
            if next(calls) == nth:
                raise error
            return replace(path, target)

        monkeypatch.setattr(Path, "replace", failing)

    return arm


def test_a_run_that_is_interrupted_at_every_save_ends_as_an_unbroken_one(
    minidl, photos, finished, fail_at, tmp_path
):
    # Each attempt gets one or two files further: a model without its state, then both, and so on.
    failures = itertools.cycle(
        [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]
    )
    for nth in (2, 2, 2, 3, 2, 3, 3, 4, 3, 2, 7):
        fail_at(nth, next(failures))
        outcome = minidl("train", photos, "--out", "run", "--resume", *CNN)
        assert outcome.status in (1, 130), outcome.err
        assert not (tmp_path / "run/run.json").exists()
        for checkpoint in tmp_path.glob("run/checkpoints/*epoch-*.keras"):
            assert load_model(checkpoint).class_names == ["1", "10", "2"]
    assert "To go on: minidl train" in outcome.err
    assert minidl("evaluate", "run").refuses("--resume")
    assert minidl("train", photos, "--out", "run").refuses("interrupted", "--resume")
    assert minidl("train", photos, "--out", "run", "--resume", "--seed", 5).refuses("seed=0")
    other = shutil.copytree(photos, tmp_path / "other")
    (other / "1/0.png").unlink()
    assert minidl("train", other, "--out", "run", "--resume").refuses("are not those")
    assert "Resuming after epoch 4" in minidl("train", photos, "--out", "run", "--resume").err
    assert_same_result(tmp_path / "run", finished)


def test_a_killed_process_resumes(photos, finished, tmp_path):
    command = [sys.executable, "-m", "minidl", "train", photos, "--out", tmp_path, *CNN]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Epoch 2"))
        process.kill()
    assert not (tmp_path / "run.json").exists()
    workflow.train(photos, tmp_path, resume=True)
    assert_same_result(tmp_path, finished)


def test_fine_tuning_resumes(photos, fail_at, tmp_path):
    options = {"epochs": 2, "size": 32}
    workflow.train(photos, tmp_path / "whole", **options)
    fail_at(7, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        workflow.train(photos, tmp_path / "broken", **options)
    state = json.loads((tmp_path / "broken/checkpoints/state.json").read_bytes())
    assert state["last"] == state["head_epochs"] + 1
    workflow.train(photos, tmp_path / "broken", resume=True)
    assert_same_result(tmp_path / "broken", tmp_path / "whole")


def test_an_interrupted_overwrite_leaves_the_finished_run_whole(minidl, photos, run, fail_at):
    before = contents(run)
    fail_at(5, KeyboardInterrupt())
    assert minidl("train", photos, "--out", run, "--overwrite", "--seed", 1, *CNN).status == 130
    assert before.items() <= contents(run).items()


def test_the_last_epoch_is_kept_unless_it_is_clearly_worse(tmp_path):
    checkpoints = Checkpoints(RunFolder(tmp_path), {})
    checkpoints.set_model(model := Sequential([Input((1,)), layers.Dense(1)]))
    checkpoints.begin(model, {})
    kept = []
    for score in (0.5, 0.9, 0.87, 0.7, 0.6):
        logs = {"val_balanced_accuracy": score, "val_balanced_lower_bound": score - 0.05}
        checkpoints.on_epoch_end(0, logs)
        kept.append(checkpoints.state["kept"])
    assert kept == [1, 2, 3, 3, 3]
    assert {path.stem for path in tmp_path.rglob("*.keras")} == {"minidl-epoch-3", "minidl-epoch-5"}
