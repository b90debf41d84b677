"""All that a report shows beyond the scores, so that it can be drawn again without the photos."""

from typing import Any

import numpy as np

from minidl.workflow.audit.findings import Audit
from minidl.workflow.curves import read_curves
from minidl.workflow.recipes.training import Trained
from minidl.workflow.reporting import causes, examples
from minidl.workflow.reporting.doubts import Doubts
from minidl.workflow.reporting.pages import data_url
from minidl.workflow.run.settings import Settings

_SHARPEST = 224  # the largest side worth recommending


def gather_evidence(
    state: dict[str, Any], audit: Audit, trained: Trained, doubts: Doubts
) -> dict[str, Any]:
    """The contents of `evidence.json`, and the "diagnosis"."""
    task, scores, history = trained.task, trained.scores, state.get("history")
    found = examples.illustrated(audit, np.array(state["splits"]))
    settings, side = Settings(**state["settings"]), trained.side
    has_detail = side < _SHARPEST <= np.median(audit.shapes.max(axis=1))
    errors = causes.Errors(
        settings,
        scores,
        training_accuracy=history["accuracy"][state["kept"] - 1] if history else None,
        doubted=np.isin(task.validation, doubts.blamed),
        measures={key: values[task.validation] for key, values in audit.measures.items()},
        training_sizes=np.bincount(task.labels[task.train]),
        sharper_side=_SHARPEST if settings.model == "features" and has_detail else None,
    )
    caveats = state.get("caveats", {}).get("validation", [])
    diagnoses = [*causes.doubts_about_the_score(found, scores["model"], caveats), *errors.causes()]
    summary: list[str] = []
    trained.model.summary(summary.append)
    reading, figures = None, {}
    if history:
        from minidl.workflow.plots import plot_curves  # Matplotlib takes a while to import

        reading = read_curves(history, scores["majority"].accuracy).text
        tuned = state["last"] > state["head_epochs"]
        plot = plot_curves(history, state["head_epochs"] if tuned else None)
        figures["curves"] = data_url(plot.png(), "png")
    names, sizes = audit.names, np.bincount(task.groups)
    return {
        "audit": found,
        "grouped": {"images": int(sizes[sizes > 1].sum()), "groups": int((sizes > 1).sum())},
        "summary": "\n".join(summary),
        "reading": reading,
        "figures": figures,
        "answers": examples.answers(audit, trained),
        "doubtful": examples.doubtful_labels(audit, doubts),
        "remembered": [names[row] for row in trained.remembered],
        "diagnosis": [one._asdict() for one in diagnoses[:3]],
    }
