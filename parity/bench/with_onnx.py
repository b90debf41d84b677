"""ONNX Runtime's side: one session with every graph optimisation, for a fixed batch size."""

import itertools
import os
from pathlib import Path

import numpy as np
import onnxruntime

from parity.bench.timing import Run, pictures, repeating


def predict(folder: Path, network: str, batch: int, at_once: int | None = None) -> Run:
    """`batch` images, `at_once` in each call. They are float and channels-first beforehand."""
    at_once = at_once or batch
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.add_free_dimension_override_by_name("batch", at_once)
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(folder / f"{network}.onnx", options)
    depth, height, width = session.get_inputs()[0].shape[1:]
    images = pictures(2 * batch, (height, width, depth)).transpose(0, 3, 1, 2)
    parts = itertools.cycle(np.split(images.astype(np.float32, order="C"), 2 * batch // at_once))
    calls = range(batch // at_once)
    return repeating(lambda: [session.run(None, {"x": next(parts)}) for _ in calls])
