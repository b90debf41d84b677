"""Keras's `get_file`, with its cache folder and file names, so that the two share downloads."""

import os
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import numpy as np

from minidl.support.arguments import one_of
from minidl.support.files import PathLike, replacing, stand_in, writable_folder
from minidl.support.terminal import note

KERAS_DATASETS = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"

Split = tuple[np.ndarray, np.ndarray]  # images and labels


def get_file(
    fname: PathLike | None = None,
    origin: str | None = None,
    untar: bool = False,
    md5_hash: str | None = None,
    file_hash: str | None = None,
    cache_subdir: PathLike = "datasets",
    hash_algorithm: str = "auto",
    extract: bool = False,
    archive_format: str | None = "auto",
    cache_dir: PathLike | None = None,
    force_download: bool = False,
) -> str:
    """Download `origin` unless the cache has it. Return the file, or the folder extracted from it.

    The cache is `cache_dir`, or else KERAS_HOME, or else ~/.keras. A file appears there only once
    it is whole and has the right hash.
    """
    if origin is None:
        raise ValueError("get_file needs origin=, the address of the file.")
    one_of("hash_algorithm", hash_algorithm, "auto", "md5", "sha256")
    one_of("archive_format", archive_format, "auto", "tar", "zip", None)
    name = os.fspath(fname or urlsplit(origin).path.rpartition("/")[2])
    if name in ("", "..") or Path(name).name != name:
        raise ValueError(
            f"fname must be a file's name without a folder; got {name!r} for {origin}. "
            "To choose the folder, pass cache_dir."
        )
    folder = Path(cache_dir or os.environ.get("KERAS_HOME", "~/.keras")).expanduser() / cache_subdir
    file, extracted = folder / name, None
    if (extract or untar) and fname and "." in name:
        extracted = folder / f"{name.partition('.')[0]}_extracted"
    elif extract or untar:
        file, extracted = folder / f"{name}_archive", folder / name

    known_hash = digest = file_hash or md5_hash
    if digest:
        by_length = "sha256" if len(digest) == 64 else "md5"
        known_hash = f"{by_length if hash_algorithm == 'auto' else hash_algorithm}:{digest}"
    if force_download:
        with replacing(file) as partial:
            partial.unlink(missing_ok=True)  # or it would pass for an earlier download
            fresh = _fetch(origin, partial, known_hash)
    else:
        fresh = _fetch(origin, file, known_hash)
    if extracted and (fresh or not extracted.exists()):
        _extract(file, extracted, "tar" if untar else archive_format)
    return str(extracted or file)


def _fetch(origin: str, file: Path, known_hash: str | None) -> bool:
    """Bring `file` up to date, and say whether that took a download."""
    import pooch

    pooch.get_logger().setLevel("WARNING")  # its hints are about its own arguments
    downloaded = False

    def download(url: str, output_file: str, cache: Any) -> None:
        nonlocal downloaded
        downloaded = True
        note(f"Downloading {url}")
        if urlsplit(url).scheme == "file":
            shutil.copyfile(url2pathname(urlsplit(url).path), output_file)
        else:
            pooch.HTTPDownloader(progressbar=sys.stderr.isatty())(url, output_file, cache)

    try:
        pooch.retrieve(origin, known_hash, file.name, file.parent, downloader=download)
    except OSError as error:
        raise OSError(
            f"Cannot download {origin}: {error}. Check the address and the connection, or get the "
            f"file some other way and save it as {file}."
        ) from error
    return downloaded


def _extract(archive: Path, folder: Path, kind: str | None) -> None:
    """Unpack beside `folder` first, so that an interrupted run leaves no half of a data set."""
    partial = writable_folder(stand_in(folder))
    try:
        if kind in ("auto", "tar") and tarfile.is_tarfile(archive):
            _untar(archive, partial)
        elif kind in ("auto", "zip") and zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, partial, "zip")
        else:
            raise ValueError(
                f"{archive} is not a {'zip or tar' if kind == 'auto' else kind} archive. The "
                "address may lead to a web page; correct it, and pass force_download=True."
            )
        if folder.exists():  # it may hold the user's files too
            shutil.copytree(partial, folder, dirs_exist_ok=True)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def _untar(archive: Path, folder: Path) -> None:
    with tarfile.open(archive) as opened:
        # Python has had this filter only since 3.11.4, so the names are checked here too.
        opened.extraction_filter = getattr(tarfile, "data_filter", None)
        for member in opened:
            names = Path(member.name), Path(member.linkname)
            if member.isdev() or any(name.anchor or ".." in name.parts for name in names):
                raise ValueError(f"{archive} holds {member.name!r}, which leads out of its folder.")
            opened.extract(member, folder, set_attrs=False)
