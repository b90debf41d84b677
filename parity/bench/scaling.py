"""minidl with less than the whole machine, and with more data."""

import multiprocessing
import time
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import minidl
from minidl import layers
from minidl.data import loading
from parity.bench import with_minidl
from parity.bench.timing import Run, repeating


def beside_busy_core(folder: Path, work: str, **options: Any) -> Run:
    """One of `with_minidl`'s tasks, while another process spins."""
    quiet: Run = getattr(with_minidl, work)(folder, **options)
    context = multiprocessing.get_context("spawn")

    def run(count: int) -> float:
        started = context.Event()
        spinner = context.Process(target=_spin, args=(started,), daemon=True)
        spinner.start()
        try:
            started.wait()
            return quiet(4 * count)  # long enough to meet the occasional stall
        finally:
            spinner.kill()
            spinner.join()

    return run


def _spin(started: Event) -> None:
    started.set()
    parent: Any = multiprocessing.parent_process()
    while parent.is_alive():
        until = time.perf_counter() + 0.1
        while time.perf_counter() < until:
            pass


def read_and_train(folder: Path, photos: str, size: int, all_in_memory: bool = False) -> Run:
    """Read a folder and train on it for an epoch. The time is that for one image."""
    if all_in_memory:
        loading.MEMORY_BUDGET = 2**62
    body = [layers.Conv2D(16, 3, strides=2, activation="relu"), layers.GlobalAveragePooling2D()]
    model = minidl.Sequential([layers.Rescaling(1 / 255), *body, layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")

    def work() -> None:
        data = minidl.utils.image_dataset_from_directory(folder / photos, image_size=(size, size))
        model.fit(data, verbose=0)

    return repeating(work, items=len(minidl.data.image_files(folder / photos)))
