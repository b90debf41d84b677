"""Runs beside other runs, the user's own files, and files that another program holds open."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from minidl.workflow.run.claim import claimed
from tests.workflow.photos import contents

QUICK = ("--model", "prototype", "--pixels-only")
CNN = ("--model", "cnn", "--size", 8, "--epochs", 3, "--pixels-only")


@pytest.mark.parametrize("option", [[], ["--overwrite"], ["--resume"]])
def test_a_second_run_in_one_folder_is_refused(minidl, photos, option):
    with claimed(photos, "run", reuse=False):
        assert minidl("train", photos, "--out", "run", *option, *QUICK).refuses("Another minidl")
    assert minidl("train", photos, "--out", "run", *option, *QUICK).status == 0


def test_without_out_a_second_run_gets_its_own_folder(minidl, photos):
    with claimed(photos, None, reuse=False) as first:
        second = minidl("train", photos, *QUICK, "--json").json["run"]
    assert (first.path, Path(second)) == (Path("runs", photos.name), Path(f"{first.path}-2"))


@pytest.mark.slow
def test_runs_that_start_together_all_finish(photos, tmp_path):
    command = [sys.executable, "-m", "minidl", "train", photos, *QUICK, "--seed"]
    started = [subprocess.Popen([*command, seed], cwd=tmp_path) for seed in "01"]
    assert [process.wait() for process in started] == [0, 0]
    records = [json.loads(path.read_bytes()) for path in tmp_path.glob("runs/*/run.json")]
    assert sorted(record["settings"]["seed"] for record in records) == [0, 1]


def test_the_users_own_files_are_left_alone(minidl, photos, run):
    own = {
        "checkpoints/epoch-best.keras": b"mine",
        "checkpoints/epoch-2.keras": b"mine too",
        "evaluations/2024-results.json": b'{"accuracy": 1}',
        "evaluations/2024.json": b"[1, 2]",
        "evaluations/0001.json": b"one line\nanother",
    }
    for name, content in own.items():
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_bytes(content)
    assert minidl("train", photos, "--out", run, "--overwrite", *CNN).status == 0
    assert minidl("evaluate", run, "--json").json["test_evaluations"] == 1
    assert {name: (run / name).read_bytes() for name in own} == own
    assert len(list(run.glob("checkpoints/*"))) == 2


def test_a_damaged_evaluation_stops_a_run_before_it_trains(minidl, photos, run):
    minidl("evaluate", run)
    (run / "evaluations/0001.json").write_text("{", encoding="utf-8")
    outcome = minidl("train", photos, "--out", run, "--overwrite", *CNN)
    assert outcome.refuses("0001.json is damaged") and "Epoch" not in outcome.err


@pytest.mark.parametrize("name", ["predictions.csv", "report.html", "model.keras"])
def test_a_file_that_is_held_open_leaves_the_old_run_whole(minidl, photos, run, name, monkeypatch):
    before, replace = contents(run), os.replace

    def as_on_windows(source, target):
        if run / name in (Path(source), Path(target)):
            raise PermissionError(errno.EACCES, "Access is denied", str(target))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", as_on_windows)
        outcome = minidl("train", photos, "--out", run, "--overwrite", *QUICK)
    assert outcome.refuses(name, "Close any program", "--resume")
    assert before.items() <= contents(run).items()
    assert minidl("train", photos, "--out", run, "--resume", "--json").json["model"] == "prototype"
    assert not list(run.glob(".*partial*"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such permissions")
def test_replaced_files_keep_their_permissions(minidl, photos, run):
    for name in ("model.keras", "report.html"):
        (run / name).chmod(0o600)
    assert minidl("train", photos, "--out", run, "--overwrite", *QUICK).status == 0
    assert minidl("report", run).status == 0
    for name in ("model.keras", "report.html"):
        assert stat.S_IMODE((run / name).stat().st_mode) == 0o600
