"""What the search relates, and what it leaves apart."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from minidl.data import scan_folder
from minidl.data.related.dividing import divide_images
from minidl.data.related.search import find_related
from minidl.data.synthetic import ball_crops, batters
from tests.data.related.edits import augmented, clip_frames, on_canvases
from tests.workflow.photos import photo, variant


def search(root, images, names=None):
    """The related images of one class, "cats"."""
    paths = [root / "cats" / f"{name}.png" for name in names or range(len(images))]
    for path, image in zip(paths, images, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.asarray(image)).save(path, compress_level=0)
    return find_related(paths, np.zeros(len(paths), int), ["cats"])


def test_variants_are_proven_by_their_pixels(tmp_path):
    rng = np.random.default_rng(0)
    originals = [photo(rng, side=96) for _ in range(20)]
    images = [one for image in originals for one in (image, variant(image, rng))]
    assert search(tmp_path, images).copy_sets.tolist() == np.arange(20).repeat(2).tolist()


def discs():
    for radius in range(8, 28, 2):
        disc = Image.new("RGB", (64, 64), "white")
        ImageDraw.Draw(disc).circle((32, 32), radius, "red")
        yield disc


def captioned():
    rng = np.random.default_rng(0)
    for _ in range(20):
        image = photo(rng, side=128)
        ImageDraw.Draw(image).text((4, 40), "STOCK\nphoto 47", font_size=28)
        yield image


def on_one_backdrop():
    rng = np.random.default_rng(0)
    for _ in range(20):
        image = photo(np.random.default_rng(1), side=128)
        image.paste(photo(rng, side=56), (36, 36))
        yield image


@pytest.mark.parametrize(
    "images",
    [
        discs,
        captioned,
        on_one_backdrop,
        lambda: ball_crops((30,)).images,
        lambda: batters((8,), size=96).images,
    ],
)
def test_pictures_that_share_only_a_part_or_a_shape_are_unrelated(tmp_path, images):
    found = search(tmp_path, list(images()))
    assert found.copies == found.clips == []


@pytest.mark.parametrize(
    "name",
    [
        lambda clip, frame: f"match{'abcdefgh'[clip]}_{frame:04}",
        lambda clip, frame: f"match{'abcdefgh'[clip]}{frame}",
        lambda clip, frame: f"cam-{clip}_{frame:05}_jpeg_jpg.rf.{clip}a{frame}",
        lambda clip, frame: f"{clip}_sweep_{['original', 'noisy'][frame % 2]}{frame}",
        lambda clip, frame: f"take{clip}/{frame}",
        lambda clip, frame: f"frame_{8 * clip + frame}",
    ],
)
def test_frames_that_names_suggest_and_looks_confirm_are_one_source(tmp_path, name):
    names = [name(clip, frame) for clip in range(8) for frame in range(8)]
    sources = search(tmp_path, clip_frames(8, 8), names).sources
    assert sources.tolist() == np.arange(8).repeat(8).tolist()


@pytest.mark.parametrize(
    "name", ["cat.{n}", "cats_{n}", "IMG_{n:04}", "{n}", "n0212_{n}", "{kind}_{n}", "images ({n})"]
)
def test_ordinary_names_chain_nothing(tmp_path, name):
    order = np.random.default_rng(0).permutation(64)
    names = [name.format(n=n, kind=["web", "shop", "mine", "old"][n % 4]) for n in order]
    assert search(tmp_path, clip_frames(8, 8), names).clips == []


def test_a_class_that_is_one_scene_under_one_name_is_a_clip(tmp_path):
    names = [f"kitchen_{number}" for number in range(20)]
    found = search(tmp_path, list(on_one_backdrop()), names)
    assert found.copies == [] and not found.sources.any()


def test_a_large_and_varied_collection_is_no_clip(tmp_path):
    images = clip_frames(12, 6)
    names = [f"{'mine' if row < 6 else 'web'}/{row * 29 % 73}" for row in range(72)]
    assert max(np.bincount(search(tmp_path, images, names).sources)) <= 6


def panned(videos, frames):
    """A camera pans over each backdrop, while something covers a part of it in most frames."""
    rng = np.random.default_rng(0)
    for _ in range(videos):
        backdrop = photo(rng, side=160)
        for frame in range(frames):
            image = backdrop.crop((4 * frame, 16, 4 * frame + 128, 144))
            if frame > 1:
                image.paste(photo(rng, side=40), tuple(rng.integers(25, 60, 2).tolist()))
            yield image


def caveats_of(found, **options):
    labels = np.zeros(len(found.digests), int)
    return " ".join(divide_images(found, labels, ["cats"], **options).caveats["validation"])


def test_frames_under_shuffled_numbers_stay_together_by_their_scene_and_say_so(tmp_path):
    names = [f"cat_{number}" for number in np.random.default_rng(0).permutation(36)]
    found, videos = search(tmp_path, list(panned(6, 6)), names), np.arange(6).repeat(6)
    assert found.sources.tolist() == videos.tolist()
    assert "This score may be too high" in caveats_of(found)
    assert not caveats_of(found, sessions=videos.tolist())
    given = np.where(videos < 4, "train", "validation")
    assert "This score may be too high" in caveats_of(found, given=given)


@pytest.mark.parametrize(("name", "is_unsure"), [("frame_{}", True), ("cat_{}", False)])
def test_frames_that_only_their_names_show_get_a_caveat(tmp_path, name, is_unsure):
    rng = np.random.default_rng(0)
    found = search(tmp_path, [photo(rng) for _ in range(20)], list(map(name.format, range(20))))
    assert ("may be too high" in caveats_of(found)) == is_unsure


def test_a_long_series_of_separate_photos_is_cut_where_it_changes(tmp_path):
    found = search(tmp_path, clip_frames(8, 8), [f"smear_{number}" for number in range(64)])
    assert found.sources.tolist() == np.arange(8).repeat(8).tolist() and not caveats_of(found)


def leak(root, source_of, seed):
    """The share of validation whose source is in training too, and the largest group's size."""
    found = scan_folder(root)
    related = find_related(found.paths, found.labels, found.class_names)
    splits, groups, caveats = divide_images(related, found.labels, found.class_names, seed=seed)
    sources = np.array([source_of(path) for path in found.paths])
    assert not any(caveats.values())
    leaks = np.isin(sources[splits == "validation"], sources[splits == "train"])
    return leaks.mean(), np.bincount(groups).max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "photos", "most"),
    [
        (on_canvases, 40, 0.03),
        (lambda image, rng: [augmented(image, rng) for _ in range(25)], 7, 0.05),
    ],
)
def test_multiplied_flowers_do_not_leak(public_data, tmp_path, edit, photos, most):
    rng, source = np.random.default_rng(0), {}
    for kind in ("daisy", "tulips"):
        (tmp_path / kind).mkdir()
        for path in sorted((public_data / "flowers" / kind).iterdir())[::5][:photos]:
            image = Image.open(path)
            image.thumbnail((256, 256))
            for copy in (copies := edit(image, rng)):
                source[name := tmp_path / kind / f"{rng.bytes(6).hex()}.jpg"] = path.name
                copy.save(name)
    share, largest = leak(tmp_path, source.get, seed=0)
    assert share < most and largest <= 2 * len(copies)


@pytest.mark.slow
def test_football_clips_under_plain_names_stay_whole(public_data, tmp_path):
    frames = sorted((public_data / "football").glob("*/images/*.jpg"), key=lambda path: path.name)
    clips = sorted({path.name[:6] for path in frames})
    for number, path in enumerate(frames):
        clip = clips.index(path.name[:6])
        (folder := tmp_path / "xyz"[clip % 3]).mkdir(exist_ok=True)
        (folder / f"match{chr(97 + clip)}_{number:04}.jpg").write_bytes(path.read_bytes())
    assert leak(tmp_path, lambda path: path.name[:6], seed=0)[0] == 0


@pytest.mark.slow
def test_plain_flowers_make_no_large_group(public_data):
    share, largest = leak(public_data / "flowers", str, seed=0)
    assert share == 0 and largest <= 5
