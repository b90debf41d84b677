"""A kill, Ctrl-C or a full disk never costs the last checkpoint."""

import errno
import os

import pytest

import minidl
from minidl.support import files
from tests.saving import interrupted, models


def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    assert interrupted.survive(4, tmp_path)["kills"] == 4


@pytest.mark.parametrize("name", ["model.keras", "model.weights.h5"])
@pytest.mark.parametrize("share", [0, 0.1, 0.9, 0.999])
def test_running_out_of_room_leaves_the_earlier_file(name, share, tmp_path):
    resource = pytest.importorskip(
        "resource"
    )  # a cap on file size fails writes as a full disk does
    path = tmp_path / name
    method = "save" if name == "model.keras" else "save_weights"
    getattr(models.chain(minidl), method)(path)
    before, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    save = getattr(models.chain(minidl), method)
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(share * len(before)), limits[1]))
    try:
        with pytest.raises(OSError, match=f"Cannot write .*{name}.*untouched"):
            save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_ctrl_c_during_a_save_leaves_the_earlier_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    models.chain(minidl).save(path)
    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        models.chain(minidl).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_a_save_removes_what_a_kill_left_and_nothing_else(tmp_path):
    path = tmp_path / "model [1].keras"
    stale = files.stand_in(path)
    others = [files.stand_in(tmp_path / "model 1.keras"), tmp_path / ".model [1].my.partial.keras"]
    for left in (stale, *others):
        left.touch()
        os.utime(left, (1e9, 1e9))
    with files.replacing(path) as in_progress:
        in_progress.touch()
        models.chain(minidl).save(path)
        assert set(tmp_path.iterdir()) == {path, in_progress, *others}


def test_any_failed_write_names_the_file_and_not_its_stand_in(tmp_path):
    message = r"Cannot write \S*report\.html: No space left"
    with pytest.raises(OSError, match=message), files.replacing(tmp_path / "report.html"):
        raise OSError(errno.ENOSPC, "No space left on device")
