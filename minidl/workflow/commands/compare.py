"""`minidl compare`: before and after, and whether the difference is more than luck."""

from collections import Counter
from dataclasses import asdict
from typing import Any

from minidl.support.files import PathLike
from minidl.support.text_tables import text_table
from minidl.workflow.commands.output import Results
from minidl.workflow.run.folder import RunFolder, read_csv, read_json
from minidl.workflow.run.settings import Settings


def compare(before: PathLike, after: PathLike) -> dict[str, Any]:
    """Set the validation results of two runs side by side, scoring nothing anew.

    On the images that both validated on, a sign test asks whether more groups of related images got
    better than worse (McNemar's test, when no images are related).
    """
    from scipy.stats import binomtest

    runs = {"before": RunFolder(before), "after": RunFolder(after)}
    records = {side: run.finished() for side, run in runs.items()}
    if any("find" in record for record in records.values()):
        raise ValueError("compare is for classifiers. For finders, set their reports side by side.")
    old, new = map(_answers, runs.values())
    shared = [digest for digest in new if digest in old]
    changed = [digest for digest in shared if old[digest]["correct"] != new[digest]["correct"]]
    gains: Counter[str] = Counter()
    for digest in changed:
        gains[new[digest]["group"]] += 1 if new[digest]["correct"] == "1" else -1
    better, worse = (sum(sign * gain > 0 for gain in gains.values()) for sign in (1, -1))
    p_value = float(binomtest(better, better + worse).pvalue) if better + worse else 1.0
    fixed, broken = ([new[d]["path"] for d in changed if new[d]["correct"] == c] for c in "10")

    if not shared:
        verdict = "The runs share no validation image, so only the intervals can be compared."
    else:
        direction = "better" if better > worse else "worse"
        verdict = (
            f"On the {len(shared)} validation images in common, {len(fixed)} became right "
            f"and {len(broken)} became wrong. "
            + (f"The second run is {direction}" if p_value < 0.05 else "That could be luck")
            + f" (p = {p_value:.2g})."
        )
        if len(shared) < max(len(old), len(new)):
            verdict += " Their validation sets differ, so the scores above are not like for like."
    old_settings, new_settings = (
        {key: record[key] for key in ("data", "shares")} | asdict(Settings(**record["settings"]))
        for record in records.values()
    )
    return {
        **{side: _scores(run) for side, run in runs.items()},
        "changed_settings": {
            key: [old_settings[key], value]
            for key, value in new_settings.items()
            if old_settings[key] != value
        },
        "same_images": records["before"]["fingerprint"] == records["after"]["fingerprint"],
        "shared_images": len(shared),
        "fixed": fixed,
        "broken": broken,
        "p_value": p_value,
        "verdict": verdict,
    }


def _scores(run: RunFolder) -> dict[str, Any]:
    metrics = read_json(run.metrics)
    caveats = metrics.get("caveats", {}).get("validation", [])
    return {"run": str(run.path), "validation": metrics["validation"], "caveats": caveats}


def _answers(run: RunFolder) -> dict[str, dict[str, str]]:
    """The validation answers by each file's fingerprint, which survives moving and renaming."""
    files = {row["path"]: row for row in run.split_rows()}
    return {
        files[row["path"]]["sha256"]: files[row["path"]] | row
        for row in read_csv(run.predictions, ["path", "correct"])
        if row["path"] in files
    }


def command(before: str, after: str) -> Results:
    """The two runs side by side, what changed, and the verdict."""
    result = compare(before, after)
    old, new = (result[side]["validation"] for side in ("before", "after"))

    def row(name: str, a: float, b: float) -> list[str]:
        return [name, f"{a:.3f}", f"{b:.3f}", f"{b - a:+.3f}"]

    rows = [
        row("accuracy", old["accuracy"], new["accuracy"]),
        ["95% interval", *("{:.3f} to {:.3f}".format(*one["interval"]) for one in (old, new)), ""],
        row("balanced accuracy", old["balanced_accuracy"], new["balanced_accuracy"]),
        *(
            row(f"recall of {name}", old["classes"][name]["recall"], scores["recall"])
            for name, scores in new["classes"].items()
            if name in old["classes"]
        ),
        ["images", str(old["samples"]), str(new["samples"]), ""],
    ]
    changes = [
        f"{key}: " + " -> ".join("not set" if one is None else str(one) for one in both)
        for key, both in result["changed_settings"].items()
    ]
    changes += [] if result["same_images"] else ["the images"]
    runs = result["before"], result["after"]
    lines = [f"{run['run']}: {caveat}" for run in runs for caveat in run["caveats"]]
    lines += [text_table(["validation", before, after, "change"], rows), ""]
    lines += [f"Changed: {'; '.join(changes) or 'nothing'}.", result["verdict"]]
    yield result, "\n".join(lines)
