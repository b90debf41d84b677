"""Doubtful labels: those that a classifier contradicts without having trained on the image."""

from dataclasses import dataclass

import numpy as np

# A label is in doubt if another class is at least this many times as probable.
_ODDS = 3
# Honest mistakes often reach those odds too. They seldom reach these, which blame the label.
_FIRM_ODDS = 15


@dataclass(frozen=True)
class Doubts:
    """`rows` of the data, the least believable label first, with their held-out `probabilities`.

    Related images share a mistake, so one of each group stands for it: those come first, and
    `listed` counts the ones among them that are in doubt.
    """

    rows: np.ndarray
    probabilities: np.ndarray
    odds: np.ndarray  # against each label
    listed: int

    @property
    def doubted(self) -> np.ndarray:
        return self.odds >= _ODDS

    @property
    def blamed(self) -> np.ndarray:
        """The rows whose labels are a likelier cause of the error than the model is."""
        return self.rows[self.odds >= _FIRM_ODDS]


def rank_doubts(
    rows: np.ndarray, probabilities: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> Doubts:
    """Rank `rows` by the odds against their label. `labels` and `groups` cover all the data."""
    places = np.arange(len(rows)), labels[rows]
    others = probabilities.astype(float)
    others[places] = 0
    odds = others.max(axis=1) / np.maximum(probabilities[places], 1e-30)
    # A class with one group was unknown to the classifier that answered that group.
    sources = np.bincount(np.unique([labels[rows], groups[rows]], axis=1)[0])
    odds[sources[labels[rows]] < 2] = 0

    order = np.argsort(-odds, kind="stable")
    leads = np.zeros(len(rows), bool)
    leads[np.unique(groups[rows[order]], return_index=True)[1]] = True
    order = np.concatenate([order[leads], order[~leads]])
    listed = int((odds[order[: leads.sum()]] >= _ODDS).sum())
    return Doubts(rows[order], probabilities[order], odds[order], listed)
