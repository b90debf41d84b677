import numpy as np
from PIL import Image

from minidl.data.related.sketches import read_sketches
from minidl.workflow.audit.kept_sketches import kept_sketches, kept_verdicts
from tests.workflow.photos import photo


def test_kept_sketches_equal_fresh_ones_and_need_no_file(tmp_path):
    textured = photo(np.random.default_rng(0), side=90)
    pictures = [
        textured,
        textured.resize((70, 40)),
        textured.resize((8, 8)),
        Image.new("L", (50, 50)),
    ]
    paths = [tmp_path / f"{name}.png" for name in "abcd"]
    for picture, path in zip(pictures, paths, strict=True):
        picture.save(path)
    fresh = read_sketches(paths)
    kept_sketches(paths[1:], [*"bcd"])
    for path in paths[1:]:
        path.unlink()
    np.testing.assert_equal(kept_sketches(paths, [*"abcd"]), fresh)


def test_verdicts_are_kept_for_the_same_files_in_any_order():
    with kept_verdicts(["first", "second"]) as verdicts:
        verdicts["pair"] = "copy"
    with kept_verdicts(["second", "first"]) as same, kept_verdicts(["first", "third"]) as others:
        assert (same, others) == ({"pair": "copy"}, {})
