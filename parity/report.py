"""Writing `results.json`, and the one self-contained page that shows it."""

import dataclasses
import json
import math
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from minidl.data import ImageSet
from minidl.support.files import replacing, writable_folder
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.plots import plot_confusion, plot_images
from minidl.workflow.reporting.pages import data_url
from parity import figures, lockstep, verdict
from parity.verdict import Check, checks_in, failures_in

GENERATOR = "minidl parity report"
FILES = ("report.html", "results.json")
STAGES = {
    "layers": "Layer by layer",
    "optimizers": "Optimizers",
    "lockstep": "Lockstep",
    "training": "Full training",
}
SHOWN_IMAGES = 18


def claim(folder: Path) -> None:
    """Make sure, before the long work, that writing will replace nothing but an earlier report."""
    for path in (writable_folder(folder) / name for name in FILES):
        if path.exists() and GENERATOR.encode() not in path.read_bytes()[:300]:
            raise FileExistsError(f"{path} is not a parity report. Choose another --out folder.")


def write(folder: Path, results: dict[str, Any], data: dict[str, ImageSet]) -> None:
    """`data` holds the images of each of `results["studies"]`."""
    import jinja2

    failed = failures_in(results)
    results = {"generator": GENERATOR, "passed": not failed, **results}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"checks": checks_in, "failures": failures_in, "closest": closest}
    template = resources.files("parity").joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        results,
        pictures={name: _pictures(one, data[name]) for name, one in results["studies"].items()},
        failed=failed,
        stages=STAGES,
        verdict=verdict,
        lockstep=lockstep,
    )
    texts = page, json.dumps(_plain(results), indent=1, allow_nan=False)
    for name, text in zip(FILES, texts, strict=True):
        with replacing(folder / name) as partial:
            partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def closest(results: Any) -> Check:
    """The check that used the largest share of its tolerance."""
    return max(checks_in(results), key=lambda check: check.error / (check.tolerance or 1e-300))


def _pictures(study: dict[str, Any], data: ImageSet) -> dict[str, Any]:
    """One study's pictures, as addresses that hold them."""
    sides, names = study["training"]["sides"], data.class_names
    rows = np.flatnonzero(data.splits == "validation")
    answers = {name: np.array(side["answers"][0]) for name, side in sides.items()}
    plots = {
        name: plot_confusion(Evaluation(data.labels[rows], given, names), name)
        for name, given in answers.items()
    }
    if "layers" in study:
        plots["layers"] = figures.layer_errors(study["layers"])
        plots["lockstep"] = figures.lockstep(study["lockstep"])
        plots["curves"] = figures.curves(sides, study["plan"].epochs)
    differing = np.flatnonzero(np.not_equal(*answers.values()))
    if len(shown := differing[:SHOWN_IMAGES]):
        captions = [
            "\n".join(
                [data.names[rows[i]][:16], f"true: {names[data.labels[rows[i]]]}"]
                + [f"{name}: {names[given[i]]}" for name, given in answers.items()]
            )
            for i in shown
        ]
        plots["differing"] = plot_images(data.images[rows[shown]], captions, columns=6)
    addresses = {name: data_url(plot.png(), "png") for name, plot in plots.items()}
    return addresses | {"differing_count": len(differing), "shown_count": len(shown)}


def _plain(value: Any) -> Any:
    """`value` in JSON's terms. JSON has no infinity, so a number that is not finite is null."""
    if dataclasses.is_dataclass(value):
        value = vars(value) | ({"passed": value.passed} if isinstance(value, Check) else {})
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
