"""Train with a checkpoint that holds the callbacks' state, and kill that at random moments.

`python -m tests.saving.interrupted 50` makes 50 kills, and prints what they hit.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import minidl
from minidl import callbacks, saving
from tests.saving import models

EPOCHS = 30


def train(folder):
    """Start, or go on from the checkpoint in `folder`."""
    last = folder / "last.keras"
    watchers = [
        callbacks.EarlyStopping(patience=EPOCHS - 8, restore_best_weights=True),
        callbacks.ReduceLROnPlateau(factor=0.7, patience=2, cooldown=2),
        callbacks.ModelCheckpoint(folder / "best.keras", save_best_only=True),
        callbacks.CSVLogger(folder / "log.csv"),
    ]

    class Backup(callbacks.Callback):
        def on_train_begin(self, logs):
            print("training", flush=True)

        def on_epoch_end(self, epoch, logs):
            saving.save(self.model, last, notes=[one.get_state() for one in watchers])

    if last.exists():
        model = minidl.models.load_model(last)
        for watcher, state in zip(watchers, saving.read_notes(last), strict=True):
            watcher.set_state(state)
    else:
        minidl.utils.set_random_seed(1)
        model = models.transfer(minidl)
        optimizer = minidl.optimizers.Adam(0.02)
        model.compile(optimizer, "sparse_categorical_crossentropy")
    model.fit(
        *models.data(model, 16),
        batch_size=4,
        epochs=EPOCHS,
        initial_epoch=model.epochs_trained,
        validation_split=0.25,
        callbacks=[*watchers, Backup()],
        verbose=0,
    )
    model.save(folder / "final.keras")


def run(folder, kill_after=None):
    """Train in a new process. Returns whether it was killed, and for how long it trained."""
    command = [sys.executable, "-m", "tests.saving.interrupted", "train", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as child:
        assert child.stdout.readline().strip() == b"training"
        started = time.perf_counter()
        try:
            assert child.wait(kill_after) == 0
        except subprocess.TimeoutExpired:
            child.kill()
            return True, kill_after
    return False, time.perf_counter() - started


def survive(kills, root):
    """Kill runs `kills` times in all, and compare each finished one with an unbroken run."""
    rng, seen, unbroken = random.Random(0), Counter(), root / "unbroken"
    run(root / "compiling")
    _, seconds = run(unbroken)
    while seen["kills"] < kills:
        folder = root / str(seen["runs"])
        while run(folder, rng.uniform(0, seconds / 2) if seen["kills"] < kills else None)[0]:
            seen["kills"] += 1
            seen["kills that left a partial file"] += any(folder.glob(".*.partial.*"))
            for path in folder.glob("[!.]*.keras"):
                minidl.models.load_model(path)
        for name in ("last.keras", "best.keras", "final.keras"):
            pair = [minidl.models.load_model(one / name) for one in (unbroken, folder)]
            models.assert_same_weights(*pair)
        assert (folder / "log.csv").read_bytes() == (unbroken / "log.csv").read_bytes()
        seen["runs"] += 1
        assert not list(folder.glob(".*"))
    return seen


if __name__ == "__main__":
    if sys.argv[1] == "train":
        train(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            print(dict(survive(int(sys.argv[1]), Path(scratch))))
