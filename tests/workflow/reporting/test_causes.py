import argparse
import re

import numpy as np
import pytest

from minidl.workflow.commands import cli
from minidl.workflow.evaluation import Evaluation
from minidl.workflow.reporting import causes
from minidl.workflow.reporting.doubts import rank_doubts
from minidl.workflow.run.settings import Settings

NAMES = ["a", "b", "c", "d"]


def scored(confusion):
    cells = np.repeat(np.arange(np.size(confusion)), np.ravel(confusion))
    return Evaluation(*divmod(cells, len(confusion)), NAMES[: len(confusion)])


def diagnose(confusion, doubted=0, model="features", trained=None, side=None):
    scores = scored(confusion)
    guess = Evaluation(scores.labels, 0 * scores.labels, scores.class_names)
    even = np.ones(len(scores.labels))
    kinds = [("brightness", "mean brightness"), ("sharpness", "edge contrast")]
    errors = causes.Errors(
        Settings(model),
        {"model": scores, "majority": guess, "prototype": guess},
        trained,
        np.isin(np.arange(len(even)), np.flatnonzero(~scores.correct)[:doubted]),
        dict.fromkeys([*kinds, ("size", "pixel count")], even),
        scores.support,
        side,
    )
    return [*causes.doubts_about_the_score({"shortcuts": []}, scores, []), *errors.causes()]


@pytest.mark.parametrize("size", [1, 50])  # too few images to tell, and plenty
def test_of_equal_classes_the_weakest_is_the_one_to_collect(size):
    confusion = np.array([[5, 0, 0, 0], [0, 5, 0, 0], [1, 1, 2, 1], [0, 0, 0, 5]]) * size
    action = diagnose(confusion)[0].action
    assert action.startswith("Collect more images") and action.endswith("'c'.")


def test_causes_are_ranked_by_the_errors_that_they_explain():
    confusion = [[400, 140, 3], [150, 400, 0], [0, 0, 500]]
    few, many = (diagnose(confusion, doubted) for doubted in (1, 280))
    assert few[0].cause == "In 290 of 293 errors, 'a' and 'b' are mixed up."
    assert "labels may be wrong" in few[-1].cause
    assert "labels may be wrong" in many[0].cause


@pytest.mark.parametrize("model", ["features", "transfer", "cnn", "prototype"])
def test_advice_names_only_options_that_the_model_takes(model):
    parser = argparse.ArgumentParser()
    cli._add_training(parser)
    by_epochs, options = model in ("transfer", "cnn"), set()
    for confusion in ([[50, 50], [50, 50]], [[80, 20], [20, 80]], [[99, 1], [0, 100]]):
        for trained in (0.6, 1.0) if by_epochs else (None,):
            for one in diagnose(confusion, 1, model, trained, 224 if model == "features" else None):
                assert "(s)" not in one.cause
                options |= set(re.findall(r"--[a-z-]+", one.action))
    assert options and options <= set(re.findall(r"--[a-z-]+", parser.format_help()))
    assert by_epochs or not options & {"--epochs", "--augment", "--learning-rate"}


def test_doubts_list_one_image_of_each_group_first():
    own = np.array([0.9, 0.01, 0.02, 0.1, 0.4, 0.0])
    labels, groups = np.array([0, 0, 0, 0, 0, 1]), np.array([0, 1, 1, 2, 3, 4])
    probabilities = np.column_stack([own, 1 - own])
    probabilities[5] = 1, 0  # the only group of its class, so nothing could have answered it
    doubts = rank_doubts(np.arange(6), probabilities, labels, groups)
    assert doubts.rows.tolist() == [1, 3, 4, 0, 5, 2]
    assert (doubts.listed, doubts.blamed.tolist()) == (2, [1, 2])
    assert doubts.doubted.tolist() == [True, True, False, False, False, True]
