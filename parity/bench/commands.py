"""Whole processes, timed from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Command:
    """`python ARGUMENTS` in an empty folder, where "{}/" in an argument stands for `folder`.

    A `first_ever` run starts with no compiled kernels.
    """

    folder: Path
    arguments: list[str]
    first_ever: bool = False
    megabytes: float | None = None  # the peak of the last run

    def __call__(self, count: int) -> float:
        arguments = [one.replace("{}/", f"{self.folder}/") for one in self.arguments]
        with tempfile.TemporaryDirectory() as here, tempfile.TemporaryFile() as log:
            cache = {"MINIDL_CACHE_DIR": str(Path(here, "kernels"))} if self.first_ever else {}
            start = time.perf_counter()
            process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=here,
                env=os.environ | cache,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
            )
            if sys.platform != "win32":  # only this way of waiting tells one child's memory
                _, status, usage = os.wait4(process.pid, 0)
                process.returncode = os.waitstatus_to_exitcode(status)
                self.megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            if process.wait():
                log.seek(0)
                said = log.read()[-1500:].decode(errors="replace")
                raise ChildProcessError(f"python {' '.join(arguments)} failed:\n{said}")
            return time.perf_counter() - start


def train_run(folder: Path, target: str, photos: str, model: str) -> None:
    """A run folder, for the commands that read one."""
    arguments = ["-m", "minidl", "train", f"{{}}/{photos}", "--model", model, "--out", target]
    Command(folder, arguments)(1)
