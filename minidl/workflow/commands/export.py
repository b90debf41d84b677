"""`minidl export`: a model for TensorFlow, TFLite or ONNX Runtime."""

from pathlib import Path

from minidl.workflow.commands.output import Results, claim
from minidl.workflow.commands.predict import open_model


def command(model: str, out: str, format: str | None = None, overwrite: bool = False) -> Results:
    """Where the model and its description were written."""
    loaded = open_model(model)
    for path in (out, f"{out}.json"):
        claim(Path(path).expanduser(), overwrite)
    loaded.export(out, format=format)
    result = {"out": out, "class_names": loaded.class_names}
    yield result, f"Exported: {out}\nClass names and preprocessing: {out}.json"
