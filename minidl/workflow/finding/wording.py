"""A finder's scores in words."""

from typing import Any

from minidl.support.words import counted
from minidl.workflow.run.folder import RunFolder


def trained_text(metrics: dict[str, Any]) -> str:
    """What `train` prints."""
    run, scores = RunFolder(metrics["run"]), score_text(metrics["validation"], metrics["find"])
    places = f"Model:  {run.model}\nReport: {run.report}"
    return "\n".join([*metrics["caveats"].get("validation", ()), f"validation: {scores}\n", places])


def score_text(scores: dict[str, Any], name: str) -> str:
    """The scores of a search for the class `name`."""
    low, high = scores["interval"]
    lines = [
        f"{counted(scores['frames'], 'frame')} from {counted(scores['groups'], 'source')}, "
        f"searched for {name!r}:",
        f"  The first find is right in {scores['first_hits']} of the "
        f"{scores['frames_with_object']} frames that have one: {scores['first_hit_rate']:.3f} "
        f"(95% interval {low:.3f} to {high:.3f}).",
        f"  False finds: {scores['false_finds']}, or {scores['false_finds_a_frame']:.2f} a frame.",
        f"  Precision {scores['precision']:.3f}, recall {scores['recall']:.3f}, "
        f"average precision {scores['average_precision']:.3f}.",
    ]
    return "\n".join(lines)
