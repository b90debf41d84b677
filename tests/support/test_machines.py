"""Containers, notebooks and other computers."""

import os
import subprocess
import sys
import threading
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from minidl.data.loading import for_each_file
from minidl.support import cores


@pytest.mark.parametrize(
    ("files", "count"),
    [
        ({}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu.max": "150000 100000\n"}, 2),
        ({"cpu.max": "20000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "400000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 4),
    ],
)
def test_a_containers_quota_is_obeyed(files, count, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="ascii")
    monkeypatch.setattr(cores, "CONTROL_GROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.delenv("MINIDL_THREADS", raising=False)
    assert cores.cores() == count


def test_one_thread_decodes_when_one_is_asked_for(monkeypatch):
    monkeypatch.setenv("MINIDL_THREADS", "1")

    def work(index):
        threading.Event().wait(0.001)  # so that another thread would get a turn
        return threading.get_ident()

    assert len(set(for_each_file(work, ["a.png"] * 40, "Reading")[0].values())) == 1


@pytest.mark.parametrize("backend", ["module://matplotlib_inline.backend_inline", "widget"])
def test_plots_are_drawn_under_a_notebook_whose_backend_is_not_installed(backend):
    code = (
        "import sys; sys.modules.update(matplotlib_inline=None, ipympl=None);"
        "from minidl.workflow import plots; import matplotlib;"
        "assert not isinstance(dict.get(matplotlib.rcParams, 'backend'), str)"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"MPLBACKEND": backend}, check=True
    )


@pytest.mark.parametrize(("machine", "newest"), [("x86_64", False), ("arm64", True)])
def test_an_intel_mac_gets_a_numba_that_has_wheels_for_it(machine, newest):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    mac = {"sys_platform": "darwin", "platform_machine": machine}
    needs = [
        need.specifier
        for need in map(Requirement, project["project"]["dependencies"])
        if need.name == "numba" and (not need.marker or need.marker.evaluate(mac))
    ]
    assert all("0.62.1" in need for need in needs)
    assert all("0.63.0" in need for need in needs) == newest
