import shutil

import pytest

from minidl import workflow
from tests.workflow.photos import STRONG, write_classes


@pytest.fixture(scope="session")
def mislabelled(tmp_path_factory):
    """`photos` in splits, with three green ones among the red, and a `run`. Change neither."""
    root = tmp_path_factory.mktemp("mislabelled")
    for seed, (split, count) in enumerate({"train": 16, "validation": 8}.items()):
        write_classes(root / "photos" / split, {"=red": count, "grün": count}, seed, 32, STRONG)
    held_out = root / "photos/validation"
    for index in range(3):
        (held_out / f"grün/{index}.png").rename(held_out / f"=red/wrong, {index}.png")
    workflow.train(root / "photos", root / "run", model="cnn", size=16, epochs=8, weights=None)
    return root


@pytest.fixture
def own(mislabelled, tmp_path):
    """A copy of that run, which still names the original photos."""
    return shutil.copytree(mislabelled / "run", tmp_path / "run")
