"""An autoencoder, a U-Net and other textbook models, step by step against Keras."""

import pytest

from parity import lockstep, studies, textbook_lockstep
from parity.textbook import MODELS


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_in_lockstep(name, monkeypatch, capsys):
    monkeypatch.setattr(studies, "in_own_process", studies.call)
    monkeypatch.setattr(lockstep, "NUDGES", 1)
    monkeypatch.setattr(lockstep, "OPTIMIZERS", ["Adam"])
    assert textbook_lockstep.main([name]) == 0
    assert capsys.readouterr().out.count(f"passed  10 steps of the {name}, Adam") == 4
