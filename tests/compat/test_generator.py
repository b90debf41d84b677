import itertools
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import minidl as keras
from minidl import layers
from minidl.preprocessing.image import ImageDataGenerator

SMALL = {"target_size": (8, 8), "batch_size": 4}
RNG = np.random.default_rng(0)
X = RNG.uniform(0, 255, (10, 9, 9, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """Ten noise pictures for each of three classes, whose blue plane holds 100 × the class."""
    root = tmp_path_factory.mktemp("photos")
    for (label, name), number in itertools.product(enumerate("abc"), range(10)):
        pixels = RNG.integers(0, 256, (32, 32, 3), np.uint8)
        pixels[..., 2] = 100 * label
        (root / name).mkdir(exist_ok=True)
        Image.fromarray(pixels).save(root / name / f"{name}{number}.png")
    return root


def class_of(x):
    return np.rint(x[:, 0, 0, 2] / 100).astype(int).tolist()


def classifier():
    model = keras.Sequential(
        [keras.Input((8, 8, 3)), layers.Flatten(), layers.Dense(3, activation="softmax")]
    )
    model.compile("adam", "categorical_crossentropy", ["accuracy"], engine="numpy")
    return model


@pytest.fixture(scope="module")
def theirs():
    pytest.importorskip("keras")
    from keras.src.legacy.preprocessing.image import ImageDataGenerator

    return ImageDataGenerator


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("fill_mode", ["nearest", "reflect"])
def test_a_transform_moves_pixels_as_keras_does(theirs, fill_mode):
    options = {"rotation_range": 40, "width_shift_range": 0.2, "height_shift_range": 3}
    options |= {"shear_range": 20, "zoom_range": 0.3, "channel_shift_range": 30}
    options |= {"horizontal_flip": True, "vertical_flip": True, "fill_mode": fill_mode}
    ours = ImageDataGenerator(**options)
    for seed, image in enumerate(X):
        transform = ours.get_random_transform(image.shape, seed)
        expected = theirs(**options).apply_transform(image, transform)
        np.testing.assert_allclose(ours.apply_transform(image, transform), expected, atol=1e-3)
    brighter = {"brightness": 1.3}  # Keras rounds down before and after
    expected = theirs().apply_transform(X[0], brighter)
    np.testing.assert_allclose(ours.apply_transform(X[0], brighter), expected, atol=2.3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"rescale": 1 / 255, "featurewise_std_normalization": True},
        {"samplewise_std_normalization": True},
        {"preprocessing_function": lambda x: x[..., ::-1] - 100, "rescale": 0.5},
        {"zca_whitening": True, "zca_epsilon": 0.1, "rescale": 1 / 255},
    ],
)
def test_pixels_are_scaled_as_keras_does(theirs, options):
    batches = []
    for generator in (ImageDataGenerator(**options), theirs(**options)):
        generator.fit(X)
        batches.append(next(generator.flow(X, shuffle=False)))
    np.testing.assert_allclose(*batches, atol=2e-4)


def test_each_shift_moves_along_its_own_axis_and_brightness_keeps_the_range():
    rows = np.broadcast_to(X[:, :, :1], X.shape)  # which a sideways shift cannot change
    for name, unchanged in (("width_shift_range", True), ("height_shift_range", False)):
        x = next(ImageDataGenerator(**{name: 0.4}).flow(rows, shuffle=False))
        assert np.allclose(x, rows) == unchanged
    x = next(ImageDataGenerator(brightness_range=(1.5, 1.5)).flow(X / 255, shuffle=False))
    np.testing.assert_allclose(x, np.minimum(X / 255 * 1.5, 1), atol=1e-6)


def test_arrays_keep_their_labels_and_weights_and_are_not_written_to():
    x, number = X.copy(), np.arange(10)
    flow = ImageDataGenerator(rescale=0.5).flow((x, 2 * number), number, 4, True, 3 * number)
    seen = []
    for (images, other), y, weights in itertools.islice(flow, 6):
        np.testing.assert_equal((images, other, weights), (X[y] / 2, 2 * y, 3 * y))
        seen += y.tolist()
    assert sorted(seen[:10]) == sorted(seen[10:]) == list(range(10))
    assert seen[:10] != seen[10:]
    np.testing.assert_equal(x, X)


def test_labels_predictions_and_file_names_stay_in_step(photos):
    flow = ImageDataGenerator(rotation_range=30).flow_from_directory(photos, **SMALL)
    classifier().fit(flow, epochs=2, verbose=0)
    identity = keras.Sequential([keras.Input((8, 8, 3)), layers.Rescaling(1)])
    x = identity.predict(flow, verbose=0)
    assert class_of(x) == flow.classes.tolist() != sorted(flow.classes)
    assert [flow.class_indices[Path(name).parent.name] for name in flow.filenames] == class_of(x)
    for batches in ([flow[i] for i in range(len(flow))], itertools.islice(flow, len(flow))):
        assert np.concatenate([y.argmax(1) for _, y in batches]).tolist() == class_of(x)
    unaugmented = keras.utils.load_img(flow.filepaths[0], target_size=(8, 8))
    np.testing.assert_equal(x[0], np.asarray(unaugmented))
    first, second = (np.concatenate([y for _, y in flow.batches(epoch)]) for epoch in (0, 1))
    assert not np.array_equal(first, second)


def test_a_split_ignores_seeds_and_keeps_copies_together(photos, tmp_path):
    root = Path(shutil.copytree(photos, tmp_path / "photos"))
    for path in list(root.rglob("*.png")):
        shutil.copy(path, path.with_name(f"z{path.name}"))
    generator = ImageDataGenerator(validation_split=0.3)
    training = generator.flow_from_directory(root, subset="training", seed=1, **SMALL)
    validation = generator.flow_from_directory(root, subset="validation", seed=2, **SMALL)
    ours, held = ({name[-6:] for name in flow.filenames} for flow in (training, validation))
    assert (len(ours), len(held), len(ours | held)) == (21, 9, 30)
    assert set(validation.classes) == {0, 1, 2}
    with pytest.raises(ValueError, match="validation images are training images too"):
        classifier().fit(generator.flow_from_directory(root, **SMALL), validation_data=validation)


def test_one_seed_pairs_images_with_their_masks(photos, tmp_path):
    shutil.copytree(photos / "a", tmp_path / "images")
    shutil.copytree(photos / "a", tmp_path / "masks")
    for number in (1, 3, 5, 7, 9):  # copies among the masks alone must not change their split
        shutil.copy(tmp_path / "masks/a0.png", tmp_path / f"masks/a{number}.png")
    moves = {"rotation_range": 90, "horizontal_flip": True, "validation_split": 0.3}
    options = {"class_mode": None, "seed": 1, "subset": "training", **SMALL}
    images = ImageDataGenerator(**moves).flow_from_directory(
        tmp_path, classes=["images"], **options
    )
    masks = ImageDataGenerator(**moves).flow_from_directory(tmp_path, classes=["masks"], **options)
    assert [name[-6:] for name in images.filenames] == [name[-6:] for name in masks.filenames]
    bright = ImageDataGenerator(brightness_range=(1, 1), **moves).flow(X, seed=1)
    pairs = zip(bright, ImageDataGenerator(**moves).flow(X, seed=1), strict=False)
    for x, mask in itertools.islice(pairs, 3):
        np.testing.assert_allclose(x, mask)


def test_only_files_that_are_named_alike_share_a_split(photos, tmp_path, capsys):
    def held(name, class_mode=None):
        generator = ImageDataGenerator(validation_split=0.4)
        options = {"class_mode": class_mode, "subset": "validation", "shuffle": False, **SMALL}
        flow = generator.flow_from_directory(tmp_path, classes=[name], **options)
        return {int(re.search(r"\d+", one)[0]) for one in flow.filenames}

    patterns = {"photos": "p_{:02}", "masks": "{}_gt", "other": "{}", "pairs": "{}"}
    for (name, pattern), number in itertools.product(patterns.items(), range(10)):
        (tmp_path / name).mkdir(exist_ok=True)
        source = number // 2 if name in ("other", "pairs") else number
        stem = pattern.format(number) + "abcdefghij"[number] * (name == "other")
        shutil.copy(photos / f"a/a{source}.png", tmp_path / name / f"{stem}.png")
    first = held("photos")
    assert held("masks") == first
    other = held("other")
    assert all(number ^ 1 in other for number in other) and other != first
    assert "a split of their own" in capsys.readouterr().err
    assert held("pairs", "sparse") != first == held("photos")


def test_fit_is_not_shown_copies_of_an_array_flows_validation_images(capsys):
    x, number = X.copy(), np.arange(10)
    x[5], x[8] = x[0], x[1, :, ::-1]
    generator = ImageDataGenerator(validation_split=0.3)
    flow = generator.flow(x, number, ignore_class_split=True, subset="training")
    assert "2 of the 7 training images are copies" in capsys.readouterr().err
    ((_, seen),) = flow.batches(0)
    assert set(seen) == {3, 4, 6, 7, 9} and len(seen) == 7
    assert set(next(flow)[1]) == set(range(3, 10))


def test_one_image_is_transformed_and_standardized():
    generator = ImageDataGenerator(rescale=0.5, samplewise_center=True, horizontal_flip=True)
    moved = [generator.random_transform(X[0], seed) for seed in range(8)]
    assert {one.tobytes() for one in moved} == {X[0].tobytes(), X[0, :, ::-1].tobytes()}
    np.testing.assert_equal(generator.random_transform(X[0], 3), moved[3])
    for image in (X[0].copy(), X[0].astype(np.uint8)):
        expected = (image - image.mean()) / 2
        np.testing.assert_allclose(result := generator.standardize(image), expected, atol=1e-4)
        assert (result is image) == (image.dtype == np.float32)


def test_a_folder_that_lacks_a_class_is_scored_by_name(photos):
    generator, model = ImageDataGenerator(rescale=1 / 255), classifier()
    model.fit(generator.flow_from_directory(photos, **SMALL), verbose=0)
    assert model.class_names == ["a", "b", "c"]
    flow = generator.flow_from_directory(photos, classes=["c"], **SMALL)
    expected = -np.log(model.predict(flow, verbose=0)[:, 2]).mean()
    assert model.evaluate(flow, verbose=0)[0] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("class_mode", "y_col"),
    [
        ("categorical", "kind"),
        ("categorical", "tags"),
        ("sparse", "kind"),
        ("binary", "first"),
        ("raw", "size"),
        ("raw", ["size", "weight"]),
        ("multi_output", ["size", "weight"]),
        ("input", None),
    ],
)
@pytest.mark.filterwarnings("ignore:Found 1 invalid")
def test_a_table_gives_the_batches_that_keras_does(photos, theirs, class_mode, y_col):
    table = pytest.importorskip("pandas").DataFrame(
        {
            "filename": ["c/c1.png", "gone.png", "a/a1.png", "b/b1.png"],
            "kind": ["c", "a", "a", "b"],
            "first": ["no", "yes", "yes", "no"],
            "tags": [["y", "x"], ["x"], ["z"], ["x"]],
            "size": [0.5, 1.5, 2.5, 3.5],
            "weight": [1, 2, 3, 4],
        },
        index=[7, 3, 5, 1],
    )
    options = {"y_col": y_col, "class_mode": class_mode, "weight_col": "weight", "shuffle": False}
    ours, known = (
        kind().flow_from_dataframe(table, str(photos), target_size=(9, 7), **options)
        for kind in (ImageDataGenerator, theirs)
    )
    np.testing.assert_equal(next(ours), next(known))
    assert ours.filenames == known.filenames
    if hasattr(known, "classes"):
        assert ours.class_indices == known.class_indices
        assert [sorted(np.ravel(one)) for one in ours.classes] == [
            sorted(np.ravel(one)) for one in known.classes
        ]


def test_saving_never_replaces_a_file(tmp_path):
    for _ in range(2):
        next(ImageDataGenerator().flow(X, seed=1, save_to_dir=tmp_path / "new"))
    assert len(list((tmp_path / "new").iterdir())) == 20


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g, _: g.flow(X[..., 0]), r"x\[\.\.\., None\]"),
        (lambda g, _: g.flow(X, [0, 1]), "10 images"),
        (lambda g, _: g.flow(X, np.arange(10) // 5, subset="training"), "ordered by class"),
        (lambda g, _: ImageDataGenerator().flow(X, subset="validation"), "validation_split"),
        (lambda g, _: next(ImageDataGenerator(featurewise_center=True).flow(X)), r"fit\(x_train"),
        (lambda g, _: ImageDataGenerator(data_format="channels_first"), "Channels go last"),
        (lambda g, root: g.flow_from_directory(root / "a"), "no class folders"),
        (lambda g, _: g.flow_from_dataframe({"id": ["a"]}), "not a column"),
        (
            lambda g, root: g.flow_from_dataframe({"filename": ["a/a1"], "class": ["a"]}, root),
            "ending",
        ),
    ],
)
def test_mistakes_are_named(photos, call, message):
    with pytest.raises(ValueError, match=message):
        call(ImageDataGenerator(validation_split=0.2), photos)
