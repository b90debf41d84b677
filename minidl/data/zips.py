"""Taking a zip wherever a folder is taken, without letting it write outside one scratch folder."""

import atexit
import os
import shutil
import struct
import tempfile
import zipfile
import zlib
from functools import cache
from pathlib import Path, PureWindowsPath

from minidl.support.files import PathLike

MAX_ENTRIES = 500_000
MAX_UNPACKED_BYTES = 100 * 10**9
MAX_RATIO = 100  # photos hardly shrink in a zip
_SMALL_BYTES = 200 * 10**6  # a zip that unpacks to less than this may have any ratio
_INDEX_BYTES_PER_ENTRY = 300
_UTF8_FLAG, _PASSWORD_FLAG = 0x800, 0x1
_UNICODE_PATH = 0x7075
_ARCHIVES: dict[Path, Path] = {}  # the zip that each scratch folder came from


def as_folder(source: PathLike) -> Path:
    """`source` if it is a folder. A zip is unpacked, once, into a folder that goes at exit."""
    path = Path(source).expanduser()
    if path.is_dir():
        return path
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist. Give a folder of images, or a zip of one.")
    if not zipfile.is_zipfile(path):
        raise ValueError(
            f"{path} is neither a folder nor a whole zip. Download a damaged zip again, or unpack "
            "another kind of archive and give its folder."
        )
    status = path.stat()
    return _unpacked(path.resolve(), status.st_size, status.st_mtime_ns)


def lasting_path(path: Path) -> Path:
    """An absolute path that outlives this process. To a zip's member, it leads through the zip."""
    for folder, archive in _ARCHIVES.items():
        if path.is_relative_to(folder):
            return archive / path.relative_to(folder)
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolving would follow each file's link


def through_zip(path: Path) -> Path:
    """The reverse: for a path that leads through a zip, that of the unpacked file."""
    for parent in path.parents if ".zip" in str(path).lower() else ():
        if parent.suffix.lower() == ".zip" and parent.is_file():
            return as_folder(parent) / path.relative_to(parent)
    return path


@cache
def _unpacked(path: Path, size: int, modified: int) -> Path:
    """`modified` is part of the cache's key, so that a zip that has changed is unpacked again."""
    scratch = tempfile.mkdtemp(prefix="minidl-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    folder = Path(scratch, path.name)  # so that a message about a member names the zip
    folder.mkdir()
    _ARCHIVES[folder] = path
    try:
        _check_entries(path)
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            _check_size(path, size, members, folder)
            _check_names(path, members)
            targets = [folder / _member_path(path, member) for member in members]
            for member, target in zip(members, targets, strict=True):
                if member.filename.endswith(("/", "\\")):
                    target.mkdir(parents=True, exist_ok=True)
                    continue
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as packed, target.open("wb") as unpacked:
                    shutil.copyfileobj(packed, unpacked)  # a link becomes a plain file
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise ValueError(f"{path} is damaged ({error}). Download or zip it again.") from error
    return folder


def _check_entries(path: Path) -> None:
    # Opening a zip parses its whole index, so the count comes from the end record alone. That
    # count can lie; the size of the index, which is what gets parsed, cannot.
    with path.open("rb") as file:
        entries, index_bytes = zipfile._EndRecData(file)[4:6]  # type: ignore[attr-defined]
    if entries > MAX_ENTRIES or index_bytes > (entries + 10_000) * _INDEX_BYTES_PER_ENTRY:
        raise ValueError(
            f"{path} lists {entries:,} entries in {index_bytes:,} bytes; the limit is "
            f"{MAX_ENTRIES:,} entries. If you trust it, unpack it and give the folder."
        )


def _check_size(path: Path, size: int, members: list[zipfile.ZipInfo], folder: Path) -> None:
    """`zipfile` never gives more of a member than its stated size, so the sum can be trusted."""
    total = sum(member.file_size for member in members)
    if total > min(MAX_UNPACKED_BYTES, max(_SMALL_BYTES, MAX_RATIO * size)):
        raise ValueError(
            f"{path} would unpack to {total:,} bytes; the limit is {MAX_RATIO} times its own size "
            f"and {MAX_UNPACKED_BYTES // 10**9} GB. If you trust it, unpack it and give the folder."
        )
    if total > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"{path} unpacks to {total / 1e9:.1f} GB, and {folder.parents[1]} has "
            f"{free / 1e9:.1f} GB free. Unpack it elsewhere and give the folder."
        )


def _check_names(path: Path, members: list[zipfile.ZipInfo]) -> None:
    """Refuse folders whose names would be garbled, unless they only wrap everything else."""
    folders = {
        PureWindowsPath(member.filename).parent.parts: _unicode_name(member)
        for member in sorted(members, key=lambda member: _unicode_name(member) is None)
        if not member.is_dir()
    }
    wrappers = len(os.path.commonprefix(list(folders)))  # noqa: RUF071 - of tuples, not of text
    for parts, name in folders.items():
        if name is None and not (inner := "/".join(parts[wrappers:])).isascii():
            raise ValueError(
                f"{path} has names in a Windows code page, and does not say which, so a folder "
                f"would be called {inner!r}. Unpack it on a computer set to that language and give "
                "the folder, or zip it again with UTF-8 names."
            )


def _unicode_name(member: zipfile.ZipInfo) -> str | None:
    """A member's name, or None if it is in an unknown code page."""
    if member.flag_bits & _UTF8_FLAG:
        return member.filename
    stored, extra = member.orig_filename.encode("cp437"), member.extra
    while len(extra) >= 4:  # WinRAR and 7-Zip add the name in UTF-8, after a checksum of the other
        kind, size = struct.unpack_from("<HH", extra)
        if kind == _UNICODE_PATH and extra[5:9] == struct.pack("<I", zlib.crc32(stored)):
            stored = extra[9 : 4 + size]
        extra = extra[4 + size :]
    try:
        return stored.partition(b"\0")[0].decode()  # macOS writes UTF-8 without saying so
    except UnicodeDecodeError:
        return None


def _member_path(path: Path, member: zipfile.ZipInfo) -> Path:
    """Where a member goes, relative to the folder; refuse one that cannot be unpacked safely."""
    name = _unicode_name(member) or member.filename
    inner = PureWindowsPath(name)  # reads both kinds of slash, and drive letters
    if inner.anchor or any(part == ".." or Path(part).drive for part in inner.parts):
        raise ValueError(f"{path} holds {name!r}, which points outside it. Zip the folder again.")
    plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.flag_bits & _PASSWORD_FLAG or not plain:
        raise ValueError(
            f"{path} holds {name!r} behind a password or an unusual compression. "
            "Unpack it yourself and give the folder."
        )
    return Path(*inner.parts)
