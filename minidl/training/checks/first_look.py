"""Finding a wrong shape, pairing or label now, rather than an epoch from now."""

from collections.abc import Sized
from typing import Any

import numpy as np

from minidl.losses.pairing import check_pairing
from minidl.training.batches import Samples
from minidl.training.engine import EVALUATING
from minidl.training.feed import Feed
from minidl.training.objective import NO_LABELS, Objective
from minidl.training.step import Runnable


def checked(model: Runnable, source: Any) -> Any:
    """`source`, if all its arrays, or the first batch of a dataset, suit the model."""
    if not isinstance(source, Sized):
        return source
    whole = source.whole if isinstance(source, Samples) else Feed(source, model).first_batch()
    prepared = model.current_engine().prepare([one.shape for one in whole.inputs], EVALUATING)
    model.current_engine().check(prepared, [one[:256] for one in whole.inputs])
    objective = Objective(model.output_names, model.loss, model.loss_weights)
    ends = zip(prepared.program.outputs, prepared.endings, strict=True)
    scored = zip(objective.losses, objective.listed(whole.labels), ends, strict=True)
    for loss, labels, (output, (activation, _)) in scored:
        if loss is None:
            continue
        if labels is None:
            raise ValueError(NO_LABELS)
        check_pairing(loss, activation, output.shape[-1])
        for start in range(0, len(labels), 4096):
            part = labels[start : start + 4096]
            loss.targets(part, np.broadcast_to(np.float32(0), (len(part), *output.shape[1:])))
    return source
