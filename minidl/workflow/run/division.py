"""Which images a run trains on, which it is scored on, and what that score is worth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.data.related.dividing import LEFT_OUT, divide_images, group_keys
from minidl.data.splits import SPLITS, assign_folds
from minidl.workflow.audit.findings import Audit
from minidl.workflow.run.folder import RunFolder
from minidl.workflow.run.plan import Plan
from minidl.workflow.run.settings import Settings


@dataclass(frozen=True)
class Division:
    """For each image of an audit, its split and the number of its group of related images.

    A split is "train", "validation", "test" or "left out". The last is for an image of a given
    validation or test folder that is related to one of an earlier split: it is neither trained on
    nor scored. `shares` is None if the splits came with the data. `caveats` holds, for
    "validation" and "test", the sentences that must stand beside that split's score.
    """

    splits: np.ndarray
    groups: np.ndarray
    shares: list[float] | None
    caveats: dict[str, list[str]] = field(default_factory=dict)

    def rows(self, *splits: str) -> np.ndarray:
        """The images of these splits."""
        return np.flatnonzero(np.isin(self.splits, splits))

    def folds(self, audit: Audit, rows: np.ndarray, count: int, seed: int) -> np.ndarray:
        """For each of `rows`, a fold below `count`, for cross-validation. Groups stay whole.

        Each class is spread evenly, so one with fewer groups than `count` misses some folds.
        """
        keys = group_keys(audit.related, self.groups)[rows].tolist()
        return assign_folds(audit.folder.labels[rows], keys, count, seed)

    def summary(self) -> str:
        """A sentence with the size of each split."""
        sizes = [f"{len(rows)} {one}" for one in (*SPLITS, LEFT_OUT) if len(rows := self.rows(one))]
        return f"Split: {', '.join(sizes)}."

    def as_state(self) -> dict[str, Any]:
        """Ready for JSON, so that a resumed run does not divide the images again."""
        return {
            "splits": self.splits.tolist(),
            "groups": self.groups.tolist(),
            "shares": self.shares,
            "caveats": self.caveats,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Division":
        splits, groups = np.array(state["splits"]), np.array(state["groups"])
        return cls(splits, groups, state["shares"], state.get("caveats", {}))


def divide(audit: Audit, settings: Settings, plan: Plan, run: RunFolder) -> Division:
    """Split the images for a new run, which may be about to replace an earlier one in `run`."""
    folder = audit.folder
    given = None if settings.resplit or settings.group_by else folder.splits
    shares = plan.shares if given is None else None
    splits, groups, caveats = divide_images(
        audit.related,
        folder.labels,
        folder.class_names,
        given=given,
        shares=plan.shares,
        sessions=folder.session_names(settings.group_by),
        seed=settings.seed,
        earlier=_earlier_splits(audit, settings, shares, run),
    )
    return Division(splits, groups, shares, caveats)


def _earlier_splits(
    audit: Audit, settings: Settings, shares: list[float] | None, run: RunFolder
) -> np.ndarray | None:
    """Each image's split in the run that this one replaces, if that was split by the same rules."""
    try:
        record, rows = run.finished(), run.split_rows()
    except (OSError, ValueError):  # there is none, or it is being replaced because it is damaged
        return None
    before = record["settings"]["seed"], record["settings"]["group_by"], record["shares"]
    if before != (settings.seed, settings.group_by, shares):
        return None
    # A relabelled photo has a new path, and a retouched one has new bytes.
    known = {
        key: row["split"]
        for row in rows
        for key in ((row["path"], row["sha256"]), row["sha256"], row["path"])
    }
    return np.array(
        [
            known.get((name, digest)) or known.get(digest) or known.get(name, "")
            for name, digest in zip(audit.names, audit.digests, strict=True)
        ]
    )
