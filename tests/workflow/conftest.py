import json
import shutil
from typing import NamedTuple

import pytest

from minidl import workflow
from minidl.workflow.commands import cli
from minidl.workflow.recipes import feature_cache
from tests.workflow.photos import write_classes


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    def refuses(self, *words):
        assert (self.status, self.out) == (1, "")
        message = self.err[self.err.index("Error: ") :]
        return all(word in message for word in words)


@pytest.fixture(autouse=True)
def cache_file(tmp_path_factory, monkeypatch):
    """Each test starts with no cached features, and leaves the user's alone."""
    path = tmp_path_factory.mktemp("cache") / "features.sqlite"
    monkeypatch.setattr(feature_cache, "location", lambda: path)
    return path


@pytest.fixture
def minidl(capsys, tmp_path, monkeypatch):
    """Run a command in this process, from an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        capsys.readouterr()
        try:
            cli.main([str(word) for word in words])
            status = 0
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Three clean classes, whose order as text is not their order as numbers. Do not change it."""
    return write_classes(tmp_path_factory.mktemp("photos"), {"1": 20, "10": 20, "2": 20})


@pytest.fixture(scope="session")
def finished(photos, tmp_path_factory):
    """A finished run on `photos`. Do not change it."""
    run = tmp_path_factory.mktemp("finished")
    workflow.train(photos, run, model="cnn", size=16, epochs=4, weights=None)
    return run


@pytest.fixture
def run(finished, tmp_path):
    """A copy of the finished run."""
    return shutil.copytree(finished, tmp_path / "run")
