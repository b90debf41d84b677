"""Run folders that minidl 0.1.0 wrote keep working.

format_1.tar.xz holds drawn `photos`, and two runs of `--model cnn --size 8 --epochs 4
--pixels-only` on them: one `finished` and evaluated once, and one `interrupted` after epoch 2.
They are as 0.1.0 left them, except that run.json names the photos by a relative path.
"""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from minidl.saving import load_model


@pytest.fixture(autouse=True)
def unpacked(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format_1.tar.xz"), tmp_path, filter="data")


def rows(path):
    return list(csv.DictReader(Path(path).read_text(encoding="utf-8").splitlines()))


def content(path):
    return json.loads(Path(path).read_bytes())


def test_it_predicts_what_it_did(minidl):
    assert load_model("finished/model.keras").class_names == ["green", "red"]
    for row in rows("finished/predictions.csv"):
        answer = minidl("predict", "finished", f"photos/{row['path']}", "--json").json
        assert answer["label"] == row["predicted"]
        assert answer["probability"] == pytest.approx(float(row["probability"]), abs=1e-4)


@pytest.mark.parametrize("moved", [False, True])
def test_it_scores_its_own_test_split_and_counts_the_earlier_use(minidl, moved):
    options = ["--data", Path("photos").rename("moved")] if moved else []
    result = minidl("evaluate", "finished", *options, "--json").json
    assert result["test_evaluations"] == 2
    assert result["confusion"] == content("finished/evaluations/0001.json")["confusion"]
    now, then = rows(result["predictions"]), rows("finished/evaluations/0001.csv")
    assert [row["path"] for row in now] == [row["path"] for row in then]


def test_its_report_is_drawn_again(minidl):
    Path("finished/report.html").unlink()
    assert minidl("report", "finished").status == 0
    page = Path("finished/report.html").read_text(encoding="utf-8")
    assert "green" in page and "data:image/png" in page


def test_it_is_compared_with_a_new_run(minidl):
    new = minidl("train", "photos", "--out", "new", "--model", "prototype", "--pixels-only")
    assert new.status == 0, new.err
    result = minidl("compare", "finished", "new", "--json").json
    assert result["same_images"] and result["changed_settings"]["model"] == ["cnn", "prototype"]


def test_a_finished_one_has_nothing_to_resume(minidl):
    outcome = minidl("train", "photos", "--out", "finished", "--resume")
    assert outcome.status == 0 and "finished already" in outcome.err


def test_an_interrupted_one_goes_on_with_its_split_and_history(minidl):
    before = content("interrupted/checkpoints/state.json")["history"]["loss"]
    outcome = minidl("train", "photos", "--out", "interrupted", "--resume", "--json")
    assert "Resuming after epoch 2" in outcome.err
    losses = outcome.json["history"]["loss"]
    assert losses[:2] == before
    np.testing.assert_allclose(losses, content("finished/metrics.json")["history"]["loss"], 1e-2)
    sides = [
        [row["split"] for row in rows(f"{run}/split.csv")] for run in ("interrupted", "finished")
    ]
    assert sides[0] == sides[1]
    assert minidl("compare", "finished", "interrupted", "--json").json["shared_images"] == 4
