import itertools
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import minidl
from minidl.data import AUTOTUNE, Dataset, read_image, synthetic
from minidl.utils import image_dataset_from_directory
from tests.data.samples import class_folders, save


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return class_folders(tmp_path_factory.mktemp("photos"), {"a": 10, "b": 10, "c": 10})


def load(folder, **options):
    return image_dataset_from_directory(folder, **{"image_size": 4, "batch_size": 4, **options})


def identities(batches):
    """(class name, number) of each image, read from its pixels."""
    return [(chr(int(r)), int(g)) for x, _ in batches for r, g, _ in np.asarray(x)[:, 0, 0]]


def test_iteration_matches_keras_and_the_file_paths(photos, capsys):
    dataset = load(photos, class_names=["c", "a"])
    assert capsys.readouterr() == ("Found 20 files belonging to 2 classes.\n", "")
    x, y = next(iter(dataset))
    assert (x.shape, x.dtype, y.dtype, len(dataset)) == ((4, 4, 4, 3), np.float32, np.int32, 5)
    assert dataset.class_names[y[0]] == chr(x[0].numpy().astype("uint8")[0, 0, 0])
    assert type(y[0].numpy()) is np.int32 and type(x.max()) is np.float32
    files = [(Path(path).parent.name, int(Path(path).stem)) for path in dataset.file_paths]
    assert identities(dataset) == identities(dataset) == identities(dataset.batches()) == files
    assert files != sorted(files) and files != sorted(files, key=lambda f: (f[0] == "a", f[1]))
    assert [dataset.class_names[label] for _, y in dataset for label in y] == [n for n, _ in files]


def test_each_epoch_has_its_own_repeatable_order(photos):
    dataset, twin = load(photos, seed=1), load(photos, seed=1)
    assert identities(dataset.batches(3)) == identities(twin.batches(3))
    assert identities(dataset.batches(3)) != identities(dataset.batches(4))
    assert sorted(identities(dataset.batches(4))) == sorted(identities(dataset))
    for x, y in dataset.batches(3):
        assert x.dtype == np.uint8 and (x[:, 0, 0, 0] - ord("a") == y).all()
    plain = load(photos, shuffle=False)
    assert identities(plain.batches(5)) == sorted(identities(plain))


@pytest.mark.parametrize("seed", [None, 7])
@pytest.mark.parametrize("shuffle", [True, False])
def test_two_calls_never_overlap(photos, seed, shuffle):
    options = {"validation_split": 0.3, "seed": seed}
    train = load(photos, subset="training", **options).file_paths
    valid = load(photos, subset="validation", shuffle=shuffle, **options).file_paths
    assert (len(train), len(valid), len({*train, *valid})) == (21, 9, 30)
    assert [set(d.file_paths) for d in load(photos, subset="both", **options)] == [
        {*train},
        {*valid},
    ]


@pytest.mark.parametrize("share", [0.1, 0.15, 0.25, 0.5])
def test_validation_has_as_many_files_as_in_keras_and_from_every_class(photos, share):
    files = load(photos, validation_split=share, subset="validation", seed=123).file_paths
    sizes = [sum(Path(file).parent.name == name for file in files) for name in "abc"]
    assert sum(sizes) == int(30 * share) and np.ptp(sizes) <= 1


def test_roboflow_copies_stay_on_one_side(tmp_path):
    for number in range(60):
        save(tmp_path / "ab"[number % 2] / f"p{number % 20}_jpg.rf.{number}.png", (number, 0, 0))
    parts = load(tmp_path, validation_split=0.25, subset="both")
    train, valid = ({Path(path).name.split("_")[0] for path in d.file_paths} for d in parts)
    assert (len(train), len(valid), train & valid) == (15, 5, set())


def test_label_modes(photos):
    def labels(**options):
        return next(load(photos, shuffle=False, batch_size=30, **options).as_numpy_iterator())[1]

    assert labels(label_mode="categorical")[[0, 29]].tolist() == [[1, 0, 0], [0, 0, 1]]
    assert labels(label_mode="binary", class_names=["b", "a"])[[0, 19]].tolist() == [[0], [1]]
    assert labels(labels=[1, 0] * 15).tolist() == [1, 0] * 15
    assert next(iter(load(photos, labels=None, batch_size=None))).shape == (4, 4, 3)


@pytest.mark.parametrize("label_mode", ["int", "categorical", "binary"])
def test_classes_are_matched_by_name(photos, label_mode):
    names = ["b", "c"] if label_mode == "binary" else ["a", "b", "c"]
    dataset = load(photos, class_names=["c", "b"], label_mode=label_mode).map(lambda x, y: (x, y))
    for x, y in dataset.with_class_names(names).batches(0):
        numbers = y.argmax(axis=1) if label_mode == "categorical" else y.ravel().astype(int)
        assert [names[n] for n in numbers] == [name for name, _ in identities([(x, y)])]
        assert label_mode != "categorical" or y.shape[1] == 3
    with pytest.raises(ValueError, match="'c', which training lacks"):
        dataset.with_class_names(["a", "b"])


@pytest.mark.parametrize(
    ("options", "channels"),
    [
        ({}, 3),
        ({"color_mode": "grayscale", "interpolation": "nearest"}, 1),
        ({"color_mode": "rgba", "pad_to_aspect_ratio": True}, 4),
        ({"crop_to_aspect_ratio": True, "interpolation": "bicubic"}, 3),
    ],
)
def test_preprocessing_reproduces_the_images(tmp_path, options, channels):
    synthetic.ball_crops((1,), 24).write(tmp_path / "set")
    dataset = load(tmp_path / "set", image_size=(6, 10), **options)
    image = read_image(dataset.file_paths[0], (6, 10), **dataset.preprocessing)
    assert image.shape == (6, 10, channels) and np.array_equal(next(dataset.batches())[0][0], image)
    assert len(dataset.preprocessing) == len(options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label_mode": "binary"}, "two classes"),
        ({"label_mode": "sparse"}, "'sparse'"),
        ({"labels": [0, 1]}, "each of the 30"),
        ({"class_names": ["A", "b"]}, "no folder for 'A'"),
        ({"validation_split": 0.2}, "goes together"),
        ({"validation_split": 20, "subset": "both"}, "between 0 and 1"),
        ({"data_format": "channels_first"}, "channels_first"),
        ({"interpolation": "gaussian"}, "gaussian"),
        ({"format": "grain"}, "grain"),
        ({"batch_size": 0}, "batch_size"),
    ],
)
def test_unsupported_arguments_raise(photos, options, message):
    with pytest.raises(ValueError, match=message):
        load(photos, **options)


def test_folder_mistakes(tmp_path, capsys):
    class_folders(tmp_path, {"train/a": 2, "train/b": 2, "valid/b": 1})
    (broken := tmp_path / "train/a/broken.jpg").touch()
    with pytest.raises(ValueError, match="already split"):
        load(tmp_path)
    train, valid = load(tmp_path, subset="both")
    assert f"{broken}: the file is empty" in capsys.readouterr().err and broken.exists()
    assert len(train.file_paths) == 4 and next(valid.batches())[1].tolist() == [1]
    load(tmp_path / "valid")
    assert "single class 'b'" in capsys.readouterr().err
    (tmp_path / "train/c").mkdir()
    with pytest.raises(ValueError, match="'c' has no readable images"):
        load(tmp_path / "train")


def test_take_and_skip_divide_the_samples_for_good(photos):
    dataset = load(photos).cache().shuffle(1000).prefetch(buffer_size=AUTOTUNE)
    first, rest = dataset.take(dataset.cardinality() // 4), dataset.skip(2)
    assert (len(first), len(rest), len(dataset.take(-1))) == (2, 6, 8)
    assert sorted(identities(first.batches(1)) + identities(rest.batches(2))) == sorted(
        identities(dataset)
    )
    assert identities(first.repeat(2)) == identities(first) * 2
    assert identities([first.repeat().as_numpy_iterator().next()]) == identities(first)[:4]
    assert first.file_paths + rest.file_paths == dataset.file_paths


def test_fit_and_evaluate_match_classes_by_name(photos, tmp_path):
    layers = minidl.layers
    model = minidl.Sequential(
        [layers.Flatten(), layers.Rescaling(1, -98), layers.Dense(3, "softmax")]
    )
    model.compile(minidl.optimizers.SGD(0.0), "sparse_categorical_crossentropy", ["accuracy"])
    model.build((None, 1, 1, 3))
    kernel = np.array([[-2, 0, 2], [0, 0, 0], [0, 0, 0]])  # a, b or c from the red value alone
    model.set_weights([kernel, np.array([0, 1, 0])])
    train, valid = (
        load(photos, image_size=1),
        load(class_folders(tmp_path, {"b": 2, "c": 3}), image_size=1),
    )
    history = model.fit(train, validation_data=valid, verbose=0).history
    assert history["val_accuracy"] == [1] and model.evaluate(valid, verbose=0)[1] == 1
    labels = np.concatenate([y for _, y in train])
    assert (model.predict(train, verbose=0).argmax(axis=1) == labels).all()


def test_random_maps_repeat_for_one_epoch(photos):
    dropout = minidl.layers.Dropout(0.5)
    dataset = load(photos, shuffle=False).map(lambda x, y: (dropout(x, training=True), y), AUTOTUNE)
    first, other, same = (np.concatenate([x for x, _ in dataset.batches(e)]) for e in (1, 2, 1))
    assert first.dtype == np.float32 and (first == same).all() and (first != other).any()


def test_arrays_are_mapped_by_sample_and_by_batch():
    x = np.arange(10, dtype=np.uint8).reshape(5, 2)
    samples = Dataset.from_tensor_slices((x, np.arange(5))).map(lambda x, y: (x[::-1], y + 1))
    batches = samples.batch(2, drop_remainder=True).map(lambda x, y: (x[:, :1] * 100, y))
    assert [(x.tolist(), y.tolist()) for x, y in batches][1:] == [([[500], [700]], [3, 4])]
    assert [(x.item(), int(y)) for x, y in batches.unbatch()] == [
        (100, 1),
        (300, 2),
        (500, 3),
        (700, 4),
    ]
    with pytest.raises(ValueError, match=r"\.batch\(32\)"):
        samples.batches(0)
    with pytest.raises(ValueError, match="one row for each"):
        Dataset.from_tensor_slices((x, np.arange(4)))


def test_drop_remainder_leaves_no_sample_out_for_good():
    dataset = Dataset.from_tensor_slices(np.arange(6)).shuffle(seed=0).batch(4, drop_remainder=True)
    epochs = [np.concatenate(list(dataset.batches(epoch))) for epoch in range(8)]
    assert {len(rows) for rows in epochs} == {4} and set(np.ravel(epochs)) == set(range(6))
    assert (len(dataset), len(dataset.unbatch()), len(dataset.repeat(3))) == (1, 4, 3)


@given(st.integers(1, 9), st.integers(1, 4), st.integers(0, 12), st.integers(0, 25), st.data())
def test_repeating_gives_the_elements_that_tensorflow_does(samples, size, skipped, taken, data):
    times = data.draw(st.sampled_from([None, 1, 3]))
    dataset, stream = Dataset.from_tensor_slices(np.arange(samples)), list(range(samples))

    def batched(items):
        return [items[start : start + size] for start in range(0, len(items), size)]

    if data.draw(st.booleans()):
        dataset, stream = dataset.batch(size).repeat(times), batched(stream) * (times or 200)
    else:
        dataset, stream = dataset.repeat(times).batch(size), batched(stream * (times or 200))
    part, wanted = dataset.skip(skipped).take(taken), stream[skipped : skipped + taken]
    assert [batch.tolist() for batch in part] == wanted and len(part) == len(wanted)
    assert [batch.tolist() for batch in itertools.islice(dataset, 30)] == stream[:30]


def test_a_model_takes_as_many_steps_of_an_endless_dataset_as_it_is_told():
    endless = Dataset.from_tensor_slices(np.ones((10, 2), "float32")).batch(4).repeat()
    model = minidl.Sequential([minidl.Input((2,)), minidl.layers.Dense(1)])
    assert [len(model.predict(endless, verbose=0, steps=n)) for n in (None, 7)] == [10, 24]
