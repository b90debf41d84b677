"""The self-contained pages: a run's `report.html`, and the page of `minidl check`."""

import base64
import io
from pathlib import Path
from typing import Any

from minidl.support.files import PathLike
from minidl.support.words import counted
from minidl.workflow.run.folder import RunFolder, read_json, write_text
from minidl.workflow.run.plan import METRICS, Plan, read_plan


def report(run: PathLike) -> Path:
    """Draw a run's report again, with its plan as it now stands. Returns the page's path."""
    folder = RunFolder(run)
    record = folder.finished()
    if folder.plan.exists():
        read_plan(folder.plan).check_rules(record["class_names"], folder.plan)
    render_report(folder, record)
    return folder.report


def render_report(run: RunFolder, record: dict[str, Any]) -> None:
    """Write `report.html` from the other files of the run. `record` is that of `run.json`."""
    evaluations = run.past_evaluations()
    page = render(
        "finder.html" if "find" in record else "report.html",
        run=record,
        plan=read_plan(run.plan) if run.plan.exists() else Plan(),
        metrics=read_json(run.metrics),
        metric_names=METRICS,
        evaluations=[one for one in evaluations if ("find" in one) == ("find" in record)],
        test_uses=uses_of_test(evaluations),
        **read_json(run.evidence),
    )
    write_text(run.report, page)


def uses_of_test(evaluations: list[dict[str, Any]]) -> int:
    """How many evaluations scored images of the test split."""
    return sum(evaluation["test_images"] > 0 for evaluation in evaluations)


def _mistakes(confusion: list[list[int]]) -> list[tuple[int, int, int]]:
    """The true class, the answer and the count of the commonest mistakes."""
    cells = (
        (true, answer, count)
        for true, row in enumerate(confusion)
        for answer, count in enumerate(row)
        if count and true != answer
    )
    return sorted(cells, key=lambda cell: -cell[2])[:20]


def data_url(content: bytes, kind: str) -> str:
    """An image file's bytes in the form that a page can hold."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def jpeg_url(picture: Any, quality: int) -> str:
    """The same for a Pillow image."""
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=quality)
    return data_url(file.getvalue(), "jpeg")


def render(template: str, **values: Any) -> str:
    """Fill a template. Every value is escaped, so a name stays text."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("minidl.workflow.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = "{:.1%}".format
    environment.filters |= {"counted": counted, "mistakes": _mistakes}
    return environment.get_template(template).render(values)
