"""The rows that time a network: a training step, a batch of predictions, or one image."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from parity.bench.conditions import AVX2, KEEP_FREED_MEMORY
from parity.bench.networks import CLASSICS, SMALL
from parity.bench.row import Entry, Input, Row
from parity.textbook import MODELS

DINOV2_SIDES = 112, 224, 448
TITLES = {
    "ball": "Ball CNN",
    "mlp": "Perceptron",
    "grey": "Grey 28×28, dropout",
    "lenet": "5×5, average pooling",
    "batchnorm": "Batch norm, same padding",
    "strided": "Strided",
    "channels": "6, 20, 50 channels",
    "oblong": "45×80 images",
    "residual": "Residual",
    "autoencoder": "Autoencoder",
    "unet": "U-Net",
    "xception": "Separable convolutions",
    "b0": "B0 frozen",
    "b0-top20": "B0 top 20",
    "b0-unfrozen": "B0 unfrozen",
    "b0-scratch": "B0 unfrozen, batch statistics",
    "mobilenet": "MobileNetV2 from a file",
    **CLASSICS,
    "vit": "Small vision transformer",
    **{f"dinov2-{side}": f"DINOv2-small at {side}" for side in DINOV2_SIDES},
}
_FILES = {
    "mobilenet": (Input("mobilenet.keras", "with_keras.write_mobilenet", package="tensorflow"),),
    **{
        f"dinov2-{n}": (Input(f"dinov2-{n}.keras", "transformers.write_dinov2", {"side": n}),)
        for n in DINOV2_SIDES
    },
}


def keras_entries(task: str, options: dict[str, Any], inputs: tuple[Input, ...]) -> list[Entry]:
    """Keras with oneDNN and without. Which is quicker depends on the work and the CPU."""
    return [
        Entry("keras", task, options, f"oneDNN {state}", {"TF_ENABLE_ONEDNN_OPTS": flag}, inputs)
        for state, flag in (("on", "1"), ("off", "0"))
    ]


def _row(network: str, work: str, batch: int) -> Row:
    small = network in SMALL or network in MODELS
    files = _FILES.get(network, ())
    options = {"network": network, "batch": batch}
    task, given = ("one_image", {"network": network}) if batch == 1 else (work, options)
    # Returning to Python after every step would be much of a small network's time in Keras.
    together = {"train": 10_000, "predict": 8 if batch <= 32 else 4}.get(task) if small else None
    for_keras = given | {"together": together} if together else given
    entries = [
        # minidl records its fourth run, so its fifth is the first that is like the rest.
        Entry("minidl", f"with_minidl.{task}", given, inputs=files, warm_ups=5),
        *keras_entries(f"with_keras.{task}", for_keras, files),
        Entry("torch", f"with_torch.{work}", options, "", KEEP_FREED_MEMORY, files),
    ]
    if work == "predict":
        onnx = (
            Input(f"{network}.onnx", "with_torch.export", {"network": network}, "torch", files),
        )
        entries.append(replace(entries[-1], side="compiled", options=options | {"compiled": True}))
        entries += [  # on a large network, fewer images at once stay in the cache
            Entry("onnx", "with_onnx.predict", options | {"at_once": n}, f"batch {n}", {}, onnx)
            for n in ([batch] if small else [n for n in (1, 2, 4, 8, 32) if n <= batch])
        ]
    what = "one image" if batch == 1 else f"{work}, batch {batch}"
    return Row(
        f"{network}/{work}/{batch}",
        "textbook" if network in MODELS else "small" if small else "large",
        f"{TITLES[network]}: {what}",
        entries,
        process=network,
        most_rounds=1000 if small or batch == 1 else 3,
    )


def _with_avx2(row: Row) -> Row:
    entries = [replace(one, environment=one.environment | AVX2) for one in row.entries]
    title = f"{row.title}, AVX2 forced"
    return Row(f"avx2/{row.name}", "avx2", title, entries, most_rounds=row.most_rounds)


def _on_two_cores(network: str, work: str) -> Iterator[Row]:
    """minidl on two threads, alone and beside a busy process, against itself on one."""
    row = _row(network, work, 32)
    two = replace(row.entries[0], threads=2)
    one = replace(two, side="baseline", variant="one thread", threads=1)
    busy = replace(two, task="scaling.beside_busy_core", options={"work": work, **two.options})
    row = replace(row, group="scaling", process=f"threads/{network}")
    for name, title, entry in (("threads", "two threads", two), ("busy", "one core busy", busy)):
        yield replace(
            row, name=f"{name}/{row.name}", title=f"{row.title}, {title}", entries=[entry, one]
        )


def model_rows() -> Iterator[Row]:
    for network in SMALL:
        yield _row(network, "predict", 1)
        for batch in (32, 256):
            yield from (_row(network, work, batch) for work in ("predict", "train"))
    yield _with_avx2(_row("ball", "train", 32))
    for network in ("autoencoder", "unet", "xception"):
        yield from (_row(network, work, 32) for work in ("predict", "train"))
    for network in ("b0", "mobilenet"):
        yield from (_row(network, "predict", batch) for batch in (1, 32))
        yield _row(network, "train", 32)
    yield from (_row("b0-top20", "train", batch) for batch in (8, 32))
    yield from (_row(network, "train", 32) for network in ("b0-unfrozen", "b0-scratch"))
    for network in CLASSICS:
        yield from (_row(network, "predict", batch) for batch in (1, 8))
    yield from (_row("vit", work, 32) for work in ("predict", "train"))
    for side in DINOV2_SIDES:
        yield from (_row(f"dinov2-{side}", "predict", n) for n in (1, 8 if side > 224 else 32))
    yield _row("dinov2-224", "train", 8)
    for row in (("vit", "train", 32), ("dinov2-224", "predict", 1), ("dinov2-224", "predict", 32)):
        yield _with_avx2(_row(*row))
    yield from _on_two_cores("ball", "train")
    yield from _on_two_cores("b0", "predict")
