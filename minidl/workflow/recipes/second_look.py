"""Fitting the head without computing every photo at the model's full size.

A photo at half the side costs a quarter as much, and its subject features point almost the same
way. So where the classes are plain to see, a head that learns from small photos answers large ones
as well as a head that learns from large photos. Then only the photos that were hard to answer small
need a second look. Where the classes are not plain, every photo gets one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from minidl.support.terminal import note
from minidl.workflow.audit.findings import Audit
from minidl.workflow.recipes.features import Features
from minidl.workflow.recipes.fitting import Task
from minidl.workflow.recipes.head import VIEWS, Head, fit_head

HARD_SHARE = 0.2  # of the photos get a second look, those whose labels were the least probable
SPOT_CHECKS = 40  # easy photos get one too, and must stay right
PLAIN_SMALL, PLAIN_LARGE = 0.88, 0.93  # the accuracies from which the classes count as plain


class Sight(NamedTuple):
    """A head, the features that it `learnt` from, and those that it was `asked` about.

    The two differ only in the rows that had a second look. `asked.extractor` is the model's.
    """

    head: Head
    learnt: Features
    asked: Features


def sight(audit: Audit, task: Task, side: int) -> Sight:
    """The head for a model that takes images of this `side`."""
    assert audit.features is not None
    small, train = audit.features, task.train
    labels, classes = task.labels[train], len(task.class_names)
    if small.extractor.side == side:
        return Sight(fit_head(small[train], labels, task.folds, classes), small, small)
    large = Features(small.values.copy(), replace(small.extractor, side=side))

    def look_again(rows: np.ndarray) -> None:
        large.values[rows] = large.extractor(audit.read(rows, side)).values

    def accuracy(head: Head) -> float:
        right = head.held_out.argmax(axis=1) == labels
        return float((np.bincount(labels, right) / np.bincount(labels)).mean())

    subject = list(VIEWS)[:1]
    first = fit_head(small[train], labels, task.folds, classes, subject)
    if accuracy(first) >= PLAIN_SMALL:
        order = np.argsort(first.held_out[np.arange(len(train)), labels], kind="stable")
        hard, easy = np.split(order, [int(HARD_SHARE * len(train))])
        # Chosen by content, so that a later run finds the same ones in the cache.
        spots = easy[np.argsort(np.array(audit.digests)[train[easy]])[:SPOT_CHECKS]]
        look_again(
            np.concatenate([train[hard], train[spots], np.setdiff1d(task.validation, train)])
        )
        head = fit_head(small[train], labels, task.folds, classes, subject, asked=large[train])
        unchanged = head.held_out[spots].argmax(axis=1) == first.held_out[spots].argmax(axis=1)
        if unchanged.all() and accuracy(head) >= max(PLAIN_LARGE, accuracy(first)):
            return Sight(head, small, large)
    note("These classes are hard to tell apart in small images, so all are looked at again.")
    look_again(np.union1d(train, task.validation))
    return Sight(fit_head(large[train], labels, task.folds, classes), large, large)
