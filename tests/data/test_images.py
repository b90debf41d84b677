import struct
import sys
import warnings
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from minidl import utils
from minidl.data import UnreadableImage, image_shape, loading, read_image, read_images
from tests.data.samples import save

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def smooth(height, width):
    corners = np.random.default_rng(0).integers(0, 256, (3, 4, 3), np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BICUBIC)


def gap(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP", "BMP", "TIFF", "JPEG", "AVIF"])
def test_content_decides_the_format(tmp_path, kind):
    image = read_image(save(tmp_path / "a.jpg", (200, 40, 90), (12, 7), format=kind))
    assert image.dtype == np.uint8 and image.flags.writeable
    assert gap(image, np.full((7, 12, 3), (200, 40, 90))) < 2


@pytest.mark.parametrize(
    ("mode", "value", "kind", "options", "shown"),
    [
        ("L", 90, "PNG", {}, (90, 90, 90)),
        ("1", 1, "PNG", {}, (255, 255, 255)),
        ("CMYK", (255, 0, 0, 0), "TIFF", {}, (0, 255, 255)),
        ("I;16", 257 * 100, "PNG", {}, (100, 100, 100)),
        ("I;16", 257 * 100, "PPM", {}, (100, 100, 100)),
        ("I;16B", 0x6464, "TIFF", {}, (100, 100, 100)),
        ("I;16", 500, "PNG", {"transparency": 500}, (255, 255, 255)),
        ("F", 0.2, "TIFF", {}, (51, 51, 51)),
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("RGBA", (255, 0, 0, 51), "PNG", {}, (255, 204, 204)),
        ("LA", (0, 51), "PNG", {}, (204, 204, 204)),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}, (255, 255, 255)),
        ("P", 0, "GIF", {"transparency": 0}, (255, 255, 255)),
    ],
)
def test_every_mode_looks_as_in_a_viewer(tmp_path, mode, value, kind, options, shown):
    Image.new(mode, (4, 4), value).save(tmp_path / "a", kind, **options)
    assert (read_image(tmp_path / "a", (3, 5)) == shown).all()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_undone(tmp_path, kind, orientation):
    upright = smooth(121, 203)
    turn = Image.Transpose
    stored = [None, turn.FLIP_LEFT_RIGHT, turn.ROTATE_180, turn.FLIP_TOP_BOTTOM, turn.TRANSPOSE]
    stored = [*stored, turn.ROTATE_90, turn.TRANSVERSE, turn.ROTATE_270][orientation - 1]
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / "a"
    quality = {} if kind == "TIFF" else {"quality": 95}
    (upright if stored is None else upright.transpose(stored)).save(
        path, kind, exif=exif, **quality
    )
    assert image_shape(path) == (121, 203)
    assert gap(read_image(path), upright) < 2
    assert gap(read_image(path, (10, 30)), upright.resize((30, 10), Image.Resampling.BILINEAR)) < 3
    assert gap(read_image(path, (20, 16), aspect="crop"), ImageOps.fit(upright, (16, 20))) < 3


def test_damaged_metadata_does_not_cost_the_picture(tmp_path):
    for kind in ("JPEG", "PNG", "WEBP"):
        save(tmp_path / "a", format=kind, exif=b"Exif\0\0not a TIFF header")
        assert read_image(tmp_path / "a", 4).shape == (4, 4, 3)


def test_the_default_keeps_the_whole_picture(tmp_path):
    pixels = np.full((40, 200, 3), 9, np.uint8)
    pixels[:, :20] = 255
    Image.fromarray(pixels).save(path := tmp_path / "wide.png")
    assert (read_image(path, (20, 20))[:, 0] == 255).all()
    assert (read_image(path, (20, 20), aspect="crop") == 9).all()
    assert (
        read_image(path, (20, 20), aspect="pad")[:, 0, 0].tolist() == [0] * 8 + [255] * 4 + [0] * 8
    )


def test_unreadable_files_are_named_with_their_reasons(tmp_path):
    smooth(90, 90).save(tmp_path / "whole.jpg")
    whole = (tmp_path / "whole.jpg").read_bytes()
    contents = {"empty": b"", "half": whole[: len(whole) * 3 // 4], "page": b"\n<!DOCTYPE html>"}
    for name, content in {**contents, "script": b"%!PS-Adobe-3.0 EPSF-3.0\n"}.items():
        (tmp_path / f"{name}.jpg").write_bytes(content)
    save(tmp_path / "last.jpg", (1, 2, 3))
    names = ["empty", "whole", "half", "page", "script", "absent", "last"]
    loaded = read_images([tmp_path / f"{name}.jpg" for name in names], (8, 6))
    assert loaded.kept.tolist() == [1, 6]
    assert np.array_equal(loaded.images[0], read_image(tmp_path / "whole.jpg", (8, 6)))
    assert (loaded.images[1] == (1, 2, 3)).all()
    reasons = ["empty", "cut short", "web page", "not in one of the formats", "No such file"]
    assert all(a in b for a, b in zip(reasons, loaded.unreadable.values(), strict=True))


def test_heic_needs_its_extra(tmp_path, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(smooth(32, 48)).save(tmp_path / "a.heic", quality=95)
    assert gap(read_image(tmp_path / "a.heic"), smooth(32, 48)) < 4
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(UnreadableImage, match=r"a\.heic.*\.\[heic\]"):
        read_image(tmp_path / "a.heic")


def test_too_many_pixels_are_refused_from_the_header(tmp_path):
    content = bytearray(save(tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", 15_000, 15_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UnreadableImage, match="210,000,000 pixels"):
        read_image(tmp_path / "a.png")


@pytest.mark.parametrize("wrong", [{"size": (0, 4)}, {"size": (4, 4, 3)}, {"aspect": "zoom"}])
def test_a_wrong_argument_is_not_blamed_on_the_file(tmp_path, wrong):
    with pytest.raises(ValueError) as caught:
        read_images([save(tmp_path / "a.png")], **{"size": 4, **wrong})
    assert repr(*wrong.values()) in str(caught.value)


def test_large_sets_live_on_disk_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MEMORY_BUDGET", 100)
    monkeypatch.setenv("MINIDL_CACHE_DIR", str(tmp_path / "cache"))
    paths = [save(tmp_path / f"{n}.png", (n, n, n)) for n in range(70)]
    images = read_images(paths, 4).images
    assert images[:, 3, 3, 2].tolist() == list(range(70))
    assert not images.base.flags.owndata
    del images
    assert not list((tmp_path / "cache").iterdir())
    with pytest.raises(OSError, match="GB free"):
        loading.empty_images((10**9, 1000, 1000, 3))


def test_tutorial_helpers_share_the_reader(tmp_path):
    smooth(50, 70).save(path := tmp_path / "a.jpg")
    array = utils.img_to_array(utils.load_img(path, target_size=(9, 11), interpolation="bilinear"))
    assert array.dtype == np.float32 and np.array_equal(array, read_image(path, (9, 11)))
    assert utils.img_to_array(utils.load_img(path, "grayscale")).shape == (50, 70, 1)
    assert utils.to_categorical([[2], [0]]).tolist() == [[0, 0, 1], [1, 0, 0]]
    with pytest.raises(ValueError, match="label -1"):
        utils.to_categorical([0, -1], 3)


def test_real_odd_images(public_data):
    folder = public_data / "odd-images"
    paths = [path for path in folder.glob("*/*") if path.name != "LICENSE"]
    assert len(paths) > 40 and not read_images(paths, 16).unreadable
    upright = read_image(folder / "exif/Landscape_1.jpg", (40, 60))
    assert all(gap(read_image(path, (40, 60)), upright) < 3 for path in folder.glob("exif/*.jpg"))
    deep = read_image(folder / "pngsuite/basn0g16.png")
    assert len(np.unique(deep)) > 100 and np.mean(deep == 255) < 0.05
    assert (read_image(folder / "pngsuite/tbrn2c08.png")[0, 0] == 255).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("numbers", [[0, 1], [0, 3, 9]])
def test_load_img_keeps_the_class_numbers_of_a_mask(numbers, dtype, tmp_path):
    mask = Image.fromarray(np.random.default_rng(0).choice(np.array(numbers, dtype), (50, 70)))
    mask.save(path := tmp_path / "mask.png")
    with path.open("rb") as file:
        small = utils.load_img(file, "grayscale", target_size=(16, 24))
    assert np.array_equal(small, mask.resize((24, 16), Image.Resampling.NEAREST))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_is_cut_off_anywhere_does_not_cost_the_picture(tmp_path, kind):
    warnings.simplefilter("ignore")  # as the reader does, but pytest resets the filters
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 1, "A camera's maker"
    for end in range(6, len(whole := exif.tobytes())):
        save(tmp_path / "a", format=kind, exif=whole[:end])
        assert read_image(tmp_path / "a", 4).shape == (4, 4, 3)
        assert image_shape(tmp_path / "a") == (8, 8)


@pytest.mark.parametrize(("ink", "ground"), [(255, 0), (235, 0), (0, 255), (128, 255)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_strokes_on_a_transparent_ground_are_visible(tmp_path, mode, ink, ground):
    drawing = Image.new("RGBA", (8, 8), (ink, ink, ink, 0))
    drawing.paste((ink, ink, ink, 255), (2, 0, 3, 8))
    drawing.convert(mode).save(tmp_path / "a.png")
    assert read_image(tmp_path / "a.png")[0, 1:4, 0].tolist() == [ground, ink, ground]


def test_a_git_lfs_pointer_is_named(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"version https://git-lfs.github.com/spec/v1\noid sha256:0")
    with pytest.raises(UnreadableImage, match="Git LFS"):
        read_image(tmp_path / "a.jpg")


@pytest.mark.parametrize("size", [(24, 24), (70, 31), (1, 1), (150, 200)])
def test_many_files_are_resized_to_the_very_pixels_of_one(tmp_path, monkeypatch, size):
    monkeypatch.setattr(loading, "_MANY", 1)
    rng, paths = np.random.default_rng(0), []
    for number, shape in enumerate([(1, 1), (24, 24), (24, 90), *rng.integers(1, 400, (30, 2))]):
        picture = Image.fromarray(rng.integers(0, 256, (*shape, 3), np.uint8))
        exif = Image.Exif()
        exif[0x0112] = 6 if number % 5 == 4 else 1
        mode, ending = [("RGB", "jpg"), ("RGBA", "png"), ("CMYK", "jpg"), ("L", "jpg")][number % 4]
        paths.append(tmp_path / f"{number}.{ending}")
        picture.convert(mode).save(paths[-1], exif=exif)
    expected = [read_image(path, size) for path in paths]
    np.testing.assert_array_equal(read_images(paths, size).images, expected)
