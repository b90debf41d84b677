"""Which images a run trains on, which it is scored on, and what that score is worth."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minidl.data.related.copies import named_sources
from minidl.data.splits import SPLITS, complete_splits, stratified_split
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
        groups, first, inverse = np.unique(
            self.groups[rows], return_index=True, return_inverse=True
        )
        chance = np.random.default_rng(seed).random(len(groups))
        order = np.lexsort([chance, audit.folder.labels[rows][first]])
        return (np.argsort(order) % count)[inverse]

    def summary(self) -> str:
        """A sentence with the size of each split."""
        return "Split: " + ", ".join(f"{len(self.rows(split))} {split}" for split in SPLITS) + "."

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
    folder, seed = audit.folder, settings.seed
    sessions: Sequence[Hashable] = named_sources(folder.paths, folder.labels.tolist())
    if settings.group_by:
        sessions = folder.groups(settings.group_by)
    groups = audit.related.groups(folder.labels, sessions)
    if folder.splits is not None and not (settings.resplit or settings.group_by):
        splits = complete_splits(
            folder.splits, folder.labels, groups.tolist(), seed, folder.class_names
        )
        return Division(splits, groups, None)
    splits = stratified_split(
        folder.labels, plan.shares, groups=groups, seed=seed, class_names=folder.class_names
    )
    return Division(splits, groups, plan.shares)
