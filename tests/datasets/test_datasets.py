"""Downloads, against a server on this machine."""

import functools
import gzip
import hashlib
import http.server
import io
import pickle
import re
import shutil
import tarfile
import threading
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from minidl import datasets
from minidl.datasets import download
from minidl.utils import get_file

FASHION = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """A served folder that stands in for Keras's address, and an empty cache."""
    folder, asked = tmp_path / "site", []
    folder.mkdir()

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

        def copyfile(self, source, target):
            target.write(source.read(10 if "cut" in self.path else -1))

    server = http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.setenv("KERAS_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download, "KERAS_DATASETS", url)
    yield SimpleNamespace(folder=folder, url=url, asked=asked, cache=tmp_path / "home/datasets")
    server.shutdown()
    server.server_close()


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_tar(path, members):
    with tarfile.open(path, "w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))


def test_a_file_is_downloaded_once_and_again_if_it_is_damaged_or_forced(site):
    (source := site.folder / "a.txt").write_text("one")
    get = functools.partial(get_file, origin=site.url + "a.txt?raw=1")
    path = Path(get(file_hash=sha256(source)))
    assert path == site.cache / "a.txt"
    assert get(md5_hash=hashlib.md5(b"one").hexdigest()) == get() == str(path)
    assert len(site.asked) == 1
    path.write_text("o")
    assert Path(get(file_hash=sha256(source))).read_text() == "one"
    source.write_text("two")
    assert Path(get(force_download=True)).read_text() == "two"
    assert Path(get_file("b.txt", source.as_uri())).read_text() == "two"


def test_a_failed_download_leaves_nothing_and_keeps_the_earlier_file(site):
    (site.folder / "cut.txt").write_text("x" * 100)
    (site.folder / "a.txt").write_text("one")
    with pytest.raises(OSError, match=r"Cannot download .*404.*save it as"):
        get_file(origin=site.url + "none.txt")
    with pytest.raises(OSError, match="Cannot download"):
        get_file(origin=site.url + "cut.txt")
    with pytest.raises(ValueError, match="does not match"):
        get_file(origin=site.url + "a.txt", file_hash="0" * 64)
    assert list(site.cache.iterdir()) == []
    path = Path(get_file(origin=site.url + "a.txt"))
    with pytest.raises(OSError, match="404"):
        get_file("a.txt", site.url + "none.txt", force_download=True)
    assert path.read_text() == "one"
    with pytest.raises(ValueError, match="without a folder"):
        get_file("photos/a.txt", site.url + "a.txt")
    with pytest.raises(ValueError, match="not a zip or tar"):
        get_file("a.txt", site.url + "a.txt", extract=True)
    assert list(site.cache.iterdir()) == [path]


@pytest.mark.parametrize(
    ("fname", "source", "options"),
    [
        ("photos", "p.tgz", {"untar": True}),
        ("photos.tar.gz", "p.tgz", {"extract": True}),
        (None, "p.zip", {"extract": True, "cache_subdir": "other"}),
        ("photos.zip", "p.zip", {"extract": True, "archive_format": "zip"}),
    ],
)
def test_archives_land_where_keras_puts_them(site, tmp_path, fname, source, options):
    keras = pytest.importorskip("keras")
    write_tar(site.folder / "p.tgz", {"photos/a.txt": b"one"})
    with zipfile.ZipFile(site.folder / "p.zip", "w") as archive:
        archive.writestr("photos/a.txt", "one")
    results = []
    for get, cache in ((get_file, tmp_path / "ours"), (keras.utils.get_file, tmp_path / "theirs")):
        cache.mkdir()
        path = Path(get(fname, site.url + source, cache_dir=cache, **options))
        results.append([one.relative_to(cache) for one in (path, *sorted(cache.rglob("*")))])
    assert results[0] == results[1]


def test_extracting_again_keeps_the_users_files(site):
    write_tar(site.folder / "p.tgz", {"a.txt": b"one"})
    get = functools.partial(get_file, "p", site.url + "p.tgz", untar=True)
    (Path(get()) / "mine.txt").write_text("mine")
    write_tar(site.folder / "p.tgz", {"a.txt": b"two"})
    folder = Path(get(force_download=True))
    assert [path.read_text() for path in sorted(folder.iterdir())] == ["two", "mine"]


def test_an_archive_cannot_write_outside_its_folder(site):
    write_tar(site.folder / "p.tgz", {"a.txt": b"one", "../b.txt": b"two"})
    with pytest.raises(ValueError, match="leads out of its folder"):
        get_file("p", site.url + "p.tgz", untar=True)
    assert [path.name for path in site.cache.iterdir()] == ["p_archive"]


def test_mnist(site, monkeypatch):
    x, y = np.arange(3 * 784, dtype=np.uint8).reshape(3, 28, 28), np.uint8([7, 2, 1])
    np.savez(site.folder / "mnist.npz", x_train=x[:2], y_train=y[:2], x_test=x[2:], y_test=y[2:])
    monkeypatch.setattr(datasets.mnist, "SHA256", sha256(site.folder / "mnist.npz"))
    np.testing.assert_equal(datasets.mnist.load_data(), ((x[:2], y[:2]), (x[2:], y[2:])))


@pytest.mark.slow
@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist(site, monkeypatch):
    for part in datasets.fashion_mnist.SHA256:  # Debian compresses the same content anew
        copy = Path(shutil.copy(FASHION / f"{part}-ubyte.gz", site.folder))
        monkeypatch.setitem(datasets.fashion_mnist.SHA256, part, sha256(copy))
    (x, y), (x_test, y_test) = datasets.fashion_mnist.load_data()
    assert (x.shape, x_test.shape, x.dtype) == ((60000, 28, 28), (10000, 28, 28), np.uint8)
    assert y[:5].tolist() == [9, 0, 0, 3, 0]
    assert np.bincount(y_test).tolist() == [1000] * 10
    raw = gzip.decompress((FASHION / "t10k-images-idx3-ubyte.gz").read_bytes())
    assert x_test.tobytes() == raw[16:]


def cifar_batch(first, **labels):
    """Two images whose red, green and blue planes hold first, first + 1 and first + 2."""
    data = np.tile(np.repeat(np.uint8([first, first + 1, first + 2]), 1024), (2, 1))
    return pickle.dumps({b"data": data} | {name.encode(): one for name, one in labels.items()})


def test_cifar(site, monkeypatch):
    ten = {f"data_batch_{n}": cifar_batch(10 * n, labels=[n, n]) for n in (4, 3, 2, 5, 1)}
    ten["test_batch"] = cifar_batch(0, labels=[9, 8])
    batch = cifar_batch(0, fine_labels=[99, 0], coarse_labels=[19, 4])
    for module, count, members in (
        (datasets.cifar10, 10, ten),
        (datasets.cifar100, 100, {"train": batch, "test": batch}),
    ):
        path = site.folder / f"cifar-{count}-python.tar.gz"
        write_tar(path, {f"cifar/{name}": one for name, one in members.items()})
        monkeypatch.setattr(module, "SHA256", sha256(path))
    (x, y), (_, y_test) = datasets.cifar10.load_data()
    assert (x.shape, y.shape, y.dtype) == ((10, 32, 32, 3), (10, 1), np.uint8)
    assert x[::2, 5, 7].tolist() == [[10 * n, 10 * n + 1, 10 * n + 2] for n in y[::2, 0]]
    assert (y[::2, 0].tolist(), y_test.tolist()) == ([1, 2, 3, 4, 5], [[9], [8]])
    assert datasets.cifar100.load_data()[0][1].tolist() == [[99], [0]]
    assert datasets.cifar100.load_data("coarse")[1][1].tolist() == [[19], [4]]


@pytest.mark.parametrize("name", datasets.__all__)
def test_the_hashes_are_those_of_keras(name):
    theirs = pytest.importorskip(f"keras.src.datasets.{name}")
    ours, known = (
        set(re.findall("[0-9a-f]{64}", Path(module.__file__).read_text(encoding="utf-8")))
        for module in (getattr(datasets, name), theirs)
    )
    assert ours == known != set()
