"""The zip around a model: written whole or not at all, and read into memory within limits."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from minidl.support.files import PathLike, replacing

CONFIG, METADATA, WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
STATE, NOTES = "minidl.json", "notes.json"

MB = 10**6
MAX_BYTES = {CONFIG: 16 * MB, METADATA: MB, STATE: 16 * MB, NOTES: 500 * MB, WEIGHTS: 2000 * MB}
MAX_RATIO = 20  # of unpacked to packed size, for members past 64 MB; weights hardly shrink


def write(path: PathLike, members: Mapping[str, bytes | memoryview]) -> None:
    """Store `members` uncompressed, as Keras does."""
    for name, content in members.items():
        check_size(name, len(content))
    with replacing(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def read(path: PathLike, name: str) -> bytes | None:
    """One member, checked against its CRC, or None if it is absent. Nothing is unpacked to disk."""
    with Path(path).expanduser().open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                for other in archive.infolist()[:100]:  # a damaged name must not pass for absent
                    archive.open(other).close()
                if name not in archive.namelist():
                    return None
                member = archive.getinfo(name)
                _check_packing(member)
                with archive.open(member) as content:
                    return content.read(member.file_size)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError) as error:
            raise ValueError(
                f"it is not a whole .keras archive ({error}). It may have been cut short: copy or "
                "download it again."
            ) from error


def read_json(path: PathLike, name: str) -> Any:
    """The value that a member holds, or None if it is absent."""
    content = read(path, name)
    try:
        return None if content is None else json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"its {name} is not readable JSON ({error}).") from error


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES[name]:
        raise ValueError(
            f"{name} takes {size / MB:,.0f} MB, and the limit is {MAX_BYTES[name] / MB:,.0f} MB."
        )


def _check_packing(member: zipfile.ZipInfo) -> None:
    check_size(member.filename, member.file_size)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"its {member.filename} is packed by a method other than deflate.")
    if member.file_size > max(64 * MB, MAX_RATIO * member.compress_size):
        raise ValueError(
            f"its {member.filename} unpacks to more than {MAX_RATIO} times its size, which is the "
            "limit. If you zipped it yourself, do so without compression."
        )
