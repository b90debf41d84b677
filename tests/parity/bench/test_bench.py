"""The benchmark's plumbing. Nothing here needs PyTorch, or depends on how long anything takes."""

import json
from fnmatch import fnmatchcase
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import minidl
from parity import bench
from parity.bench import measuring, networks, report
from parity.bench.__main__ import ROWS, main, matching
from parity.bench.conditions import environment
from parity.bench.measuring import Bench, Figure, Result
from parity.bench.row import SIDES, Entry, Row
from parity.bench.summary import WORKS, summaries
from parity.bench.timing import batches_for

BY_NAME = {row.name: row for row in ROWS}


def result(name, **seconds):
    figures = {side: Figure("", [value], 100.0) for side, value in seconds.items()}
    return Result(BY_NAME[name], figures)


def judged(*results):
    return {one.work.title: one for one in summaries(results, list(BY_NAME))}


def test_a_run_gives_a_figure_for_each_round_and_side(capsys):
    arguments = ["io/load-ball", "start/import", "--sides", "minidl,baseline", "--rounds", "2"]
    assert main([*arguments, "--seconds", "0", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert {
        name: {side: len(figure["samples"]) for side, figure in row["sides"].items()}
        for name, row in found["rows"].items()
    } == {"io/load-ball": {"minidl": 2}, "start/import": {"minidl": 2, "baseline": 2}}
    assert found["summary"] == []
    assert found["versions"]["numpy"] == np.__version__


def test_a_missing_peer_is_noted_and_a_failing_side_does_not_stop_the_others(tmp_path, monkeypatch):
    def python(side, code):
        return Entry(side, "commands.Command", {"arguments": ["-c", code]}, warm_ups=0)

    monkeypatch.setattr(measuring, "find_spec", lambda name: name != "torch" and find_spec(name))
    entries = [python("baseline", "1 / 0"), python("torch", "pass"), python("minidl", "pass")]
    run = Bench(tmp_path, list(SIDES), threads=1, rounds=1, seconds=0)
    [found] = run.measure([Row("row", "group", "A row", entries)])
    assert list(found.figures) == ["minidl"] and found.ratio() is None
    assert list(found.failures) == ["baseline"] and "ZeroDivision" in found.failures["baseline"]
    assert run.notes == ["Left out: PyTorch needs torch, from the bench extra."]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", networks.SMALL)
def test_each_small_network_takes_its_batches(name):
    model = networks.build(minidl, name, Path())
    model.engine = "numpy"
    outputs = model.predict(batches_for(model, 2)[0][0], verbose=0)
    assert outputs.shape == (2, model.output_shape[-1])
    assert not np.array_equal(outputs[0], outputs[1])


def test_rows_name_real_tasks_and_the_summary_names_real_rows():
    assert len(BY_NAME) == len(ROWS)
    entries = [entry for row in ROWS for entry in row.entries]
    for task in {one.task for entry in entries for one in (entry, *entry.inputs)}:
        module, name = task.split(".")
        source = Path(bench.__file__).with_name(f"{module}.py").read_text(encoding="utf-8")
        assert any(line in source for line in (f"def {name}(", f"class {name}:", f"class {name}("))
    for pattern in {pattern for work in WORKS for pattern in work.patterns}:
        assert any(fnmatchcase(name, pattern) for name in BY_NAME)


def test_rows_are_chosen_by_name_group_or_part():
    def names(*patterns):
        return [row.name for row in matching(patterns)]

    assert names("ball/train/32") == ["ball/train/32"]
    assert names("b0") == ["b0/predict/1", "b0/predict/32", "b0/train/32"]
    assert len(names("small")) == 5 * len(networks.SMALL)
    assert names("tenfold") == ["scale/tenfold"]
    with pytest.raises(ValueError, match="No row or group is called 'bal'"):
        names("bal")


def test_the_summary_uses_the_fastest_peer_and_the_worst_row():
    found = judged(
        result("mlp/train/32", minidl=1, keras=9, torch=8),
        result("grey/train/32", minidl=2, keras=2.25, torch=3),
    )
    training = found["Other small networks, training"]
    assert training.mean == pytest.approx(3) and training.rows < training.of_rows
    assert (training.lowest, training.lowest_row) == (1.125, "grey/train/32")


def test_no_summary_is_given_without_every_peer_that_it_names():
    assert not judged(result("ball/train/32", minidl=1, keras=9))


def test_the_table_shows_losses():
    results = [result("ball/train/32", minidl=0.004, keras=0.009, torch=0.002)]
    about = {"command": "", "cpu": "", "threads": 2, "versions": {}, "notes": []}
    text = report.markdown(results, list(judged(*results).values()), about)
    assert "| 4 ms, 100 MB | 9 ms, 100 MB | 2 ms, 100 MB | 0.50× |" in text
    assert "| Ball CNN, training | Keras, PyTorch | 0.50× |" in text


def test_every_side_gets_the_same_threads_and_no_inherited_blas_setting(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    monkeypatch.setenv("MINIDL_THREADS", "7")
    variables = environment(3, {})
    assert "OPENBLAS_CORETYPE" not in variables
    assert variables["MINIDL_THREADS"] == variables["TF_NUM_INTRAOP_THREADS"] == "3"
