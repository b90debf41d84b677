"""`minidl export`: a model for TensorFlow, TFLite or ONNX Runtime."""

from pathlib import Path
from typing import Any

from minidl.formats import exporting
from minidl.support.words import counted
from minidl.training.model import Model
from minidl.workflow.commands.output import Results, claim
from minidl.workflow.commands.predict import open_model
from minidl.workflow.finding.finder import Finder
from minidl.workflow.recipes.familiarity import with_familiarity
from minidl.workflow.run.folder import RunFolder
from minidl.workflow.run.int8 import accuracy_change

_FAMILIARITY = {
    "outputs": ["probabilities", "familiarity"],
    "unfamiliar_below": 0.0,
}


def command(
    model: str, out: str, format: str | None = None, overwrite: bool = False, int8: bool = False
) -> Results:
    """Where the model and its description were written, and what `int8` gained and cost."""
    loaded = open_model(model)
    if int8 and Finder.of(loaded):
        raise ValueError("A finder's weights take under 0.2 MB as they are. Leave out --int8.")
    for path in (out, f"{out}.json"):
        claim(Path(path).expanduser(), overwrite)
    if inner := with_familiarity(loaded):
        inner.class_names, inner.preprocessing = loaded.class_names, loaded.preprocessing
    sizes = exporting.export(inner or loaded, out, format, int8, _FAMILIARITY if inner else {})
    result: dict[str, Any] = {"out": out, "class_names": loaded.class_names}
    lines = [f"Exported: {out}", f"Class names and preprocessing: {out}.json"]
    if inner:
        lines.append("Its outputs are the probabilities, and a familiarity: below 0 is unfamiliar.")
    if int8:
        accuracy, sentence = _accuracy(Path(model).expanduser(), loaded, Path(out).expanduser())
        result |= {"bytes": sizes, "validation_accuracy": accuracy}
        before, after = (f"{sizes[key] / 1e6:.2f} MB" for key in ("before", "after"))
        lines += [f"Size: {before} in float32, {after} in int8.", sentence]
    yield result, "\n".join(lines)


def _accuracy(source: Path, model: Model, exported: Path) -> tuple[dict[str, Any] | None, str]:
    folder = RunFolder(source if source.is_dir() else source.parent)
    if not folder.record.exists() or source not in (folder.path, folder.model):
        return None, "Accuracy was not measured, since only a run folder names validation images."
    try:
        found = accuracy_change(folder, model, exported)
    except FileNotFoundError as error:
        return None, f"Accuracy was not measured, since the run's images are needed. {error}"
    return found, (
        f"Accuracy on {counted(found['images'], 'validation image')}: {found['before']:.3f} in "
        f"float32, {found['after']:.3f} in int8 ({counted(found['changed'], 'answer')} changed)."
    )
