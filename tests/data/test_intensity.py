import cv2
import numpy as np
import pytest

import minidl
from minidl.compat.generator import ImageDataGenerator
from minidl.data import ImageSet, image_shape, read_image, scan_folder

RAMP = np.linspace(0, 1, 64 * 32).reshape(64, 32)


def write(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), values[..., ::-1] if values.ndim == 3 else values)
    return path


@pytest.mark.parametrize(
    ("ending", "dtype", "black", "white"),
    [
        ("png", np.uint16, 0, 1023),
        ("png", np.uint16, 0, 4095),
        ("png", np.uint16, 0, 65535),
        ("pgm", np.uint16, 0, 4095),
        ("tif", np.uint16, 0, 16383),
        ("png", np.uint16, 28672, 30720),
        ("tif", np.int32, 0, 255),
        ("tif", np.int16, -1024, 4095),
        ("tif", np.float32, 0, 1.001),
        ("tif", np.float32, -1, 1),
        ("tif", np.float32, 0, 255),
        ("tif", np.float32, 0, 2**-10),
    ],
)
def test_the_contrast_of_a_deep_image_survives(tmp_path, ending, dtype, black, white):
    path = write(tmp_path / f"a.{ending}", (black + RAMP * (white - black)).astype(dtype))
    assert np.abs(read_image(path)[..., 0] - 255 * RAMP).max() < 1.5


@pytest.mark.parametrize(
    ("ending", "dtype", "white"),
    [("png", np.uint16, 4095), ("tif", np.uint16, 1023), ("tif", np.float32, 1)],
)
def test_deep_colour_keeps_its_low_bits_and_its_channels(tmp_path, ending, dtype, white):
    colours = np.dstack([RAMP, RAMP / 2, 1 - RAMP])
    path = write(tmp_path / f"a.{ending}", (colours * white).astype(dtype))
    assert np.abs(read_image(path) - 255 * colours).max() < 1.5
    assert image_shape(path) == (64, 32)


@pytest.mark.parametrize("stray", [60_000, np.inf, np.nan, -3e38])
def test_a_stray_pixel_does_not_set_the_scale(tmp_path, stray):
    values = RAMP.astype(np.float32)
    values[0, 0] = stray
    image = read_image(write(tmp_path / "a.tif", values))
    assert np.abs(image[1:, :, 0] - 255 * RAMP[1:]).max() < 1


def test_a_range_that_is_none_is_refused(tmp_path):
    with pytest.raises(ValueError, match="intensity_range is"):
        read_image(tmp_path / "a.png", intensity_range=(5, 5))


def test_shares_and_counts_are_not_put_on_one_scale(tmp_path):
    shares = write(tmp_path / "a.tif", RAMP.astype(np.float32))
    counts = write(tmp_path / "b.png", (RAMP * 4095).astype(np.uint16))
    for path, other in ((shares, (0, 4095)), (counts, (0, 1))):
        assert np.abs(read_image(path, intensity_range=other)[..., 0] - 255 * RAMP).max() < 1


def scans(root, **brightest):
    for name, top in brightest.items():
        write(root / name / "0.png", (RAMP * top).astype(np.uint16))
    return root


def test_a_data_set_has_one_scale(tmp_path):
    folder = scan_folder(scans(tmp_path, bright=4000, dark=1000))
    assert folder.reading == {"intensity_range": [0, 4095]} and "4095 is white" in folder.layout
    images, _ = next(iter(minidl.utils.image_dataset_from_directory(tmp_path, shuffle=False)))
    assert images.max(axis=(1, 2, 3)).tolist() == [249, 62]


@pytest.mark.parametrize(
    "read",
    [
        lambda path: minidl.utils.image_dataset_from_directory(path, image_size=8, shuffle=False),
        lambda path: ImageDataGenerator().flow_from_directory(
            path, (8, 8), class_mode="sparse", shuffle=False
        ),
    ],
)
def test_other_folders_are_read_on_the_scale_of_training(tmp_path, read):
    train = read(scans(tmp_path / "one", bright=4000, dark=1000))
    other = read(scans(tmp_path / "other", bright=1000, dark=1000))
    model = minidl.Sequential(
        [
            minidl.layers.Rescaling(1 / 255),
            minidl.layers.Flatten(),
            minidl.layers.Dense(2, "softmax"),
        ]
    )
    model.compile("sgd", "sparse_categorical_crossentropy", engine="numpy")
    history = model.fit(train, validation_data=other, verbose=0).history
    assert model.preprocessing["intensity_range"] == [0, 4095]
    dark = model.predict(train, verbose=0)[1]
    np.testing.assert_allclose(model.predict(other, verbose=0), [dark, dark], rtol=1e-5)
    loss = -np.log(dark).mean()
    np.testing.assert_allclose([model.evaluate(other, verbose=0), *history["val_loss"]], loss, 1e-4)


def test_an_image_set_hands_its_scale_to_the_model(tmp_path):
    rng = np.random.default_rng(0)
    for name, top in (("bright", 4000), ("dark", 1000)):
        for number in range(8):
            write(tmp_path / name / f"{number}.png", rng.integers(0, top, (16, 16), np.uint16))
    images = ImageSet.from_folder(tmp_path, 8)
    model = minidl.Sequential([minidl.layers.Flatten(), minidl.layers.Dense(2, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy", engine="numpy")
    model.fit(images.dataset("train"), validation_data=images.dataset("validation"), verbose=0)
    dark = read_image(tmp_path / "dark" / "0.png", 8, **model.preprocessing)
    assert any(np.array_equal(dark, one) for one in images.images)
