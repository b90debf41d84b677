"""A process that runs one side's tasks, and the handle through which the benchmark drives it.

Requests and replies are lines of JSON. Whatever a library prints goes to a log file.
"""

import importlib
import json
import os
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

from parity.bench.conditions import use_cores
from parity.bench.timing import Run
from parity.machine import peak_megabytes


class TaskFailed(Exception):
    """A task raised, or its process ended."""


class Worker:
    """Starts a process with `environment`, whose tasks find their files in `folder`."""

    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts until `close`
        self.scratch = tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True)
        self.process: Any = subprocess.Popen(
            [sys.executable, "-m", "parity.bench.worker", folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env=environment | {"TMPDIR": self.scratch.name},
            encoding="utf-8",
        )

    def ask(self, action: str, **arguments: Any) -> Any:
        """Call a method of the process's `Server`, and wait for its result."""
        if self.process.poll() is None:
            print(json.dumps([action, arguments]), file=self.process.stdin, flush=True)
        if not (line := self.process.stdout.readline()):
            self.log.seek(0)
            last_words = self.log.read()[-1000:].decode(errors="replace")
            raise TaskFailed(f"{last_words}\nThe process ended with status {self.process.wait()}.")
        succeeded, reply = json.loads(line)
        if not succeeded:
            raise TaskFailed(reply)
        return reply

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()
        self.log.close()
        self.scratch.cleanup()


class Server:
    """Holds the task that is being timed."""

    run: Run

    def __init__(self, folder: Path) -> None:
        self.folder, self.estimate = folder, float("inf")

    def call(self, task: str, options: dict[str, Any]) -> Any:
        """Call "module.function" of this package."""
        module, function = task.split(".")
        found = getattr(importlib.import_module(f"parity.bench.{module}"), function)
        return found(self.folder, **options)

    def prepare(self, task: str, options: dict[str, Any], warm_ups: int) -> None:
        """Set a task up. Its first run traces or compiles, and a second shows its length."""
        vars(self).pop("run", None)  # free the last task's arrays first
        self.run, self.estimate = self.call(task, options), float("inf")
        for _ in range(warm_ups):
            self.estimate = self.run(1)

    def sample(self, seconds: float) -> tuple[float, float | None]:
        """Work for about `seconds`. Returns the time for one unit, and the peak memory so far."""
        self.estimate = self.run(max(round(seconds / self.estimate), 1))
        return self.estimate, getattr(self.run, "megabytes", peak_megabytes())


def _wait_until_idle() -> None:
    """Thread pools spin for a while after their work, which would slow the side that runs next."""
    for _ in range(50):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def serve(folder: Path) -> None:
    """Answer requests until the benchmark goes away."""
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    use_cores(int(os.environ["OMP_NUM_THREADS"]))
    server = Server(folder)
    for line in sys.stdin:
        action, arguments = json.loads(line)
        try:
            reply = True, getattr(server, action)(**arguments)
        except Exception:
            reply = False, traceback.format_exc()
        _wait_until_idle()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    serve(Path(sys.argv[1]))
