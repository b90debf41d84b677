"""A damaged, oversized or ill-meant file gets a quick ValueError, and reaches nothing outside."""

import copy
import io
import sys
import tracemalloc
import zipfile

import h5py
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import minidl
from minidl.formats import archive
from minidl.models import load_model
from tests.saving import models
from tests.saving.models import members, write_members

KERNEL = "layers/dense/vars/0"


@pytest.fixture
def contents(path):
    minidl.Sequential([minidl.Input((4,)), minidl.layers.Dense(2)]).save(path)
    return members(path)


def assert_refused(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=message) as refusal:
            load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert str(path) in str(refusal.value)


def test_a_file_cut_short_anywhere(contents, path):
    whole = path.read_bytes()
    for length in (0, 3, 100, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:length])
        assert_refused(path, "cut short")


def test_a_changed_byte_is_refused_or_harmless(contents, path):
    whole, model = path.read_bytes(), load_model(path)
    for at in [*range(0, len(whole), 97), *range(len(whole) - 270, len(whole))]:
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        try:
            damaged = load_model(path)
        except ValueError:
            continue
        models.assert_same_weights(damaged, model)
        assert damaged.seed == model.seed


def test_other_kinds_of_file(contents, path):
    with pytest.raises(FileNotFoundError, match="no model file"):
        load_model(path.parent)
    assert_refused(write_members(path, {"photo.jpg": b""}), r"holds config\.json")
    assert_refused(write_members(path, contents | {"model.weights.h5": bytes(99)}), "HDF5")
    path.write_bytes(contents["model.weights.h5"])
    assert_refused(path, "load_weights")


def test_a_newer_format(contents, path):
    contents["minidl.json"] = {"format_version": 2, "minidl_version": "9.0"}
    assert_refused(write_members(path, contents), "format 2, from minidl 9.0.*Upgrade")


def test_a_rezipped_file_opens_and_other_members_stay_inside(contents, path):
    del contents["metadata.json"]
    load_model(write_members(path, contents | {"../escaped": b"x"}, zipfile.ZIP_DEFLATED))
    assert list(path.parent.iterdir()) == [path] and not (path.parents[1] / "escaped").exists()


def test_the_limits_on_size(contents, path, monkeypatch):
    model = load_model(path)
    bomb = contents | {"model.weights.h5": bytes(70 * archive.MB)}
    assert_refused(write_members(path, bomb, zipfile.ZIP_DEFLATED), "more than 20 times")
    assert_refused(write_members(path, contents, zipfile.ZIP_BZIP2), "other than deflate")
    long = contents | {"config.json": b" " * 17 * archive.MB}
    assert_refused(write_members(path, long), "limit is 16 MB")
    monkeypatch.setitem(archive.MAX_BYTES, archive.WEIGHTS, 100)
    with pytest.raises(ValueError, match="limit"):
        model.save(path)


def test_a_config_cannot_ask_for_more_weights_than_the_file_has(contents, path):
    contents["config.json"]["config"]["layers"][1]["config"]["units"] = 10**9
    assert_refused(write_members(path, contents), "more than the file has")


def test_the_limits_on_nesting(contents, path):
    assert_refused(write_members(path, contents | {"config.json": b"[" * 10**6}), "JSON")
    for _ in range(21):
        contents["config.json"] = {
            "class_name": "Sequential",
            "config": {"layers": [contents["config.json"]]},
        }
    assert_refused(write_members(path, contents), "more than 20 deep")


def test_a_few_models_cannot_stand_for_a_million_layers(path):
    start = minidl.Input((4,))
    double = minidl.layers.Rescaling(2, name="inner")
    minidl.Model(start, double(double(start)), name="inner").save(path)
    contents = members(path)
    template = contents["config.json"]
    del contents["minidl.json"]
    for _ in range(19):
        outer = copy.deepcopy(template)
        outer["config"]["layers"][1] |= contents["config.json"]
        outer["config"]["output_layers"][1] += 1
        contents["config.json"] = outer
    assert_refused(write_members(path, contents), "more than 10,000 layers")


@pytest.mark.parametrize(
    ("shape", "scale", "message"),
    [
        ([20_000], [1] * 20_000, "entries in a layer's options"),
        ([10**18] * 20_000, 1, "more axes or entries"),
        ([10**4000] * 3, 1, "more axes or entries"),
    ],
    ids=["a long list", "many axes", "long axes"],
)
def test_a_small_config_cannot_ask_for_much_work(shape, scale, message, path):
    start = minidl.Input((4,))
    minidl.Model(start, minidl.layers.Rescaling(2)(start)).save(path)
    contents = members(path)
    first, second = contents["config.json"]["config"]["layers"]
    first["config"]["batch_shape"], second["config"]["scale"] = [None, *shape], scale
    second["inbound_nodes"] *= 100
    assert_refused(write_members(path, contents), message)


def test_a_loop(path):
    models.siamese(minidl).save(path)
    contents = members(path)
    last = contents["config.json"]["config"]["layers"][-1]
    last["inbound_nodes"][0]["args"][0]["config"]["keras_history"][0] = last["name"]
    assert_refused(write_members(path, contents), "loop")


def test_nothing_is_imported_or_called(contents, path):
    entry = contents["config.json"]["config"]["layers"][1]
    entry["config"]["activation"] = {"module": "this", "class_name": "function", "config": "zen"}
    assert_refused(write_members(path, contents), "'zen'")
    entry |= {"module": "this", "class_name": "Zen"}
    assert_refused(write_members(path, contents), "'Zen'.*custom_objects")
    assert "this" not in sys.modules


@pytest.mark.parametrize("kind", ["link", "soft link", "raw", "virtual", "packed", "text", "ring"])
def test_weights_come_only_from_plain_arrays_inside_the_file(kind, contents, path):
    outside = str(path.with_name("outside.h5"))
    with h5py.File(outside, "w") as file:
        file["kernel"] = np.ones((4, 2), "float32")
    with h5py.File(changed := io.BytesIO(contents["model.weights.h5"]), "r+") as file:
        del file[KERNEL]
        if kind == "link":
            file[KERNEL] = h5py.ExternalLink(outside, "kernel")
        elif kind == "soft link":
            file[KERNEL] = h5py.SoftLink("/elsewhere")
        elif kind == "raw":
            file.create_dataset(KERNEL, (4, 2), "float32", external=[(outside, 0, 32)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((4, 2), "float32")
            layout[:] = h5py.VirtualSource(outside, "kernel", (4, 2))
            file.create_virtual_dataset(KERNEL, layout)
        elif kind == "packed":
            file.create_dataset(KERNEL, data=np.ones((4, 2)), compression="gzip")
        elif kind == "text":
            file[KERNEL] = np.full((4, 2), b"1")
        else:
            file[KERNEL] = file["layers"]
    write_members(path, contents | {"model.weights.h5": changed.getvalue()})
    assert_refused(path, "a link|not stored plainly|needs numbers|limit")


def places(tree):
    """Every (container, key) in a JSON value."""
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    for key in keys:
        yield tree, key
        yield from places(tree[key])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    minidl.utils.set_random_seed(0)
    path, found = tmp_path_factory.mktemp("originals") / "model.keras", []
    for build in models.TRAINABLE:
        models.trained(build).save(path)
        found.append(members(path))
    return lambda rng: copy.deepcopy(found[rng.integers(len(found))])


ODD = [None, True, -1, 0, 3, 10**12, 10**400, 0.5, float("nan"), float("inf"), "", "same", [], {}]
ODD += [[None], [10**9, 10**9], [[]], {"class_name": "Functional", "config": {}}]


@settings(max_examples=300, phases=[Phase.generate])
@given(st.integers(0, 2**32))
def test_any_change_to_the_json_gives_a_model_or_a_value_error(original, path, seed):
    rng = np.random.default_rng(seed)
    contents = original(rng)
    for _ in range(rng.integers(1, 3)):
        found = list(places({name: one for name, one in contents.items() if "json" in name}))
        (holder, key), (source, other) = (found[at] for at in rng.integers(len(found), size=2))
        if (choice := rng.random()) < 0.2:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(
                source[other] if choice < 0.5 else ODD[rng.integers(len(ODD))]
            )
    try:
        model = load_model(write_members(path, contents))
    except ValueError as error:
        assert str(path) in str(error)
    else:
        model.save(path)
        models.assert_same_weights(model, load_model(path))
