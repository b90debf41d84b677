"""What each `minidl` command calls. Each yields its results, for JSON and for people."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minidl import workflow
from minidl.support.files import writable_folder
from minidl.support.terminal import note
from minidl.support.text_tables import one_line, text_table
from minidl.workflow.commands.predict import open_model
from minidl.workflow.evaluation import headline, table_of_classes
from minidl.workflow.run.folder import RunFolder, write_text

Results = Iterator[tuple[dict[str, Any], str]]

_PAIRS_PRINTED = 20


def check(data: str, out: str | None = None, overwrite: bool = False, **options: Any) -> Results:
    from minidl.workflow.reporting.examples import illustrated
    from minidl.workflow.reporting.pages import render

    if out is not None:
        out = str(Path(out).expanduser())
        if Path(out).suffix.lower() not in (".html", ".htm"):
            raise ValueError(f"--out names a web page, so it must end in .html; got {out}.")
        _claim(Path(out), overwrite)
    audit = workflow.check(data, **options)
    found = audit.as_dict()
    lines = [_counts_table(found["counts"]), ""]
    lines += [f"{one['kind'].capitalize()}: {one['text']}" for one in found["findings"]]
    lines += [] if found["findings"] else ["No problems found."]
    lines += found["remarks"]
    if found["unreadable"]:
        lines += ["", "Unreadable files:"]
        lines += [f"  {one_line(path)}: {reason}" for path, reason in found["unreadable"].items()]
    if pairs := found["duplicates"]:
        lines += ["", "Pairs of copies:", *map(_pair_line, pairs[:_PAIRS_PRINTED])]
        if len(pairs) > _PAIRS_PRINTED:
            lines.append(f"  and {len(pairs) - _PAIRS_PRINTED} more, which --json lists")
    if out is not None:
        page = render("check.html", name=Path(data).resolve().name, audit=illustrated(audit))
        write_text(Path(out), page)
        lines += ["", f"Page: {out}"]
    elif pairs:
        lines += ["", "To see the pairs, add --out check.html."]
    yield found, "\n".join(lines)


def train(**options: Any) -> Results:
    metrics = workflow.train(**options)
    scores, run = metrics["validation"], RunFolder(metrics["run"])
    rows = [
        [
            name,
            f"{one['accuracy']:.3f}",
            "{:.3f} to {:.3f}".format(*one["interval"]),
            f"{one['balanced_accuracy']:.3f}",
        ]
        for name, one in (metrics["baselines"] | {f"{metrics['model']} model": scores}).items()
    ]
    lines = [
        text_table(
            [f"on {scores['samples']} validation images", "accuracy", "95% interval", "balanced"],
            rows,
        ),
        "",
        table_of_classes(scores),
        "",
        "Likely cause: {cause}\nNext: {action}".format(**metrics["diagnosis"][0]),
        "",
        f"Model:  {run.model}\nReport: {run.report}",
    ]
    yield metrics, "\n".join(lines)


def evaluate(**options: Any) -> Results:
    result = workflow.evaluate(**options)
    name = ", ".join(filter(None, [result["data"], result["split"]]))
    lines = [f"{name}: {headline(result)}", "", table_of_classes(result), ""]
    if result["training_images"]:
        lines.append(
            f"{result['training_images']} of these are training images, which flatters the score."
        )
    lines.append(f"The test split has been scored {result['test_evaluations']} time(s).")
    lines.append(f"Predictions: {result['predictions']}")
    yield result, "\n".join(lines)


def predict(model: str, images: list[str]) -> Results:
    failures = []
    for answer in workflow.predict(model, *images):
        if "error" in answer:
            failures.append(f"{answer['path']}: {answer['error']}.")
        else:
            cells = [answer["path"], answer["label"], f"{answer['probability']:.3f}"]
            yield answer, "\t".join(map(one_line, cells))
    if failures:
        raise ValueError("\n  ".join([f"{len(failures)} file(s) cannot be read:", *failures]))


def compare(before: str, after: str) -> Results:
    result = workflow.compare(before, after)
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
    changes = [f"{key}: {a} -> {b}" for key, (a, b) in result["changed_settings"].items()]
    changes += [] if result["same_images"] else ["the images"]
    lines = [text_table(["validation", before, after, "change"], rows), ""]
    lines += [f"Changed: {'; '.join(changes) or 'nothing'}.", result["verdict"]]
    yield result, "\n".join(lines)


def report(run: str) -> Results:
    page = workflow.report(run)
    yield {"report": str(page)}, f"Report: {page}"


def crops(export: str, out: str = "crops", **options: Any) -> Results:
    from minidl.data.crops import cut_crops
    from minidl.data.image_set import check_replaceable

    out = str(Path(out).expanduser())
    check_replaceable(out)
    writable_folder(Path(out).resolve().parent)
    cut = cut_crops(export, **options)
    cut.write(out)
    for remark in cut.remarks:
        note(remark)
    counts = {
        name: {split: sizes[label] for split, sizes in cut.counts().items()}
        for label, name in enumerate(cut.class_names)
    }
    result = {"out": out, "counts": counts, "remarks": cut.remarks}
    yield result, f"{_counts_table(counts)}\n\nCrops: {out}"


def export(model: str, out: str, format: str | None = None, overwrite: bool = False) -> Results:
    loaded = open_model(model)
    for path in (out, f"{out}.json"):
        _claim(Path(path).expanduser(), overwrite)
    loaded.export(out, format=format)
    result = {"out": out, "class_names": loaded.class_names}
    yield result, f"Exported: {out}\nClass names and preprocessing: {out}.json"


def _claim(path: Path, overwrite: bool) -> None:
    """Refuse, before any work, an output that is taken or cannot be written."""
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists. Choose another name, or pass --overwrite.")
    writable_folder(path.parent)


def _counts_table(counts: dict[str, dict[str, int]]) -> str:
    header = ["class", *next(iter(counts.values()))]
    return text_table(header, [[name, *sizes.values()] for name, sizes in counts.items()])


def _pair_line(pair: dict[str, Any]) -> str:
    marks = [key.replace("_", " ") for key in ("different_labels", "different_splits") if pair[key]]
    first, second = map(one_line, pair["paths"])
    return f"  {first}  =  {second}  ({', '.join([pair['kind'], *marks])})"
