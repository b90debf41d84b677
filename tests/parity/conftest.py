import json
import os
from dataclasses import replace
from unittest import mock

import pytest

from minidl.data import synthetic
from parity import lockstep, studies
from parity.__main__ import main


@pytest.fixture(scope="session")
def quick_report():
    """`python -m parity` on a few small images, in this process, where a planted fault is seen."""
    few = {
        name: replace(plan, step_batch=min(plan.step_batch, 6))
        for name, plan in studies.PLANS.items()
    }

    def run(study, out, *arguments, data=None):
        data = data or synthetic.ball_crops((12, 10), size=24)
        arguments += () if study == "prototype" else ("--epochs", 1)
        with (
            mock.patch.dict(os.environ),
            mock.patch.dict(studies.PLANS, few),
            mock.patch.object(studies, "in_own_process", studies.call),
            mock.patch.object(studies, "load", return_value=data),
            mock.patch.object(lockstep, "NUDGES", 1),
        ):
            status = main([study, "--out", str(out), *map(str, arguments)])
        return status, json.loads((out / "results.json").read_text(encoding="utf-8"))

    return run
