"""A file of pretrained weights on the Hugging Face Hub, and the tensors inside one."""

import errno
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from minidl.layer import Array, Shape
from minidl.support.files import PathLike


@dataclass(frozen=True)
class HubFile:
    """One fixed version of a public file."""

    repository: str
    revision: str
    sha256: str
    megabytes: int
    name: str = "model.safetensors"

    def download(self) -> str:
        """The path of the checked file. Once it is cached, the fixed revision needs no network."""
        from huggingface_hub import hf_hub_download

        try:  # the file is public, so a token could only leak, or get it refused once expired
            path = hf_hub_download(self.repository, self.name, revision=self.revision, token=False)
        except Exception as error:  # the errors of its HTTP client share no narrower class
            raise OSError(
                f"The pretrained weights could not be downloaded. {_cause(error)} Or get "
                f"{self.name} ({self.megabytes} MB) from {self.repository} on Hugging Face and "
                f'pass its path: weights="{self.name}" in Python, or --weights {self.name} in a '
                "command."
            ) from error
        with Path(path).open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
        if found != self.sha256:
            raise OSError(
                f"The pretrained weights are damaged: their SHA-256 is {found}, not {self.sha256}. "
                f"Delete {Path(path).resolve()}, and they will be downloaded again."
            )
        return path


def _cause(error: BaseException) -> str:
    """What went wrong and what to do, from the errors that the hub's client wraps in its own."""
    from huggingface_hub import constants

    chain = [error]
    while inner := chain[-1].__cause__:
        chain.append(inner)
    for one in chain:
        if status := getattr(getattr(one, "response", None), "status_code", None):
            later = status == 429 or status >= 500
            advice = "Try again later." if later else "Check HF_ENDPOINT and any proxy."
            return f"The server answered with HTTP status {status}. {advice}"
        if isinstance(one, OSError) and (one.filename or one.errno == errno.ENOSPC):
            return (
                f"The cache folder {constants.HF_HUB_CACHE} cannot be written: {one.strerror}. "
                "Set HF_HUB_CACHE to a folder that can."
            )
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set, and they are not in the cache. Unset it once."
    reason = f"{type(chain[-1]).__name__}: {chain[-1]!s:.200}".rstrip(".: ")
    return f"The server was not reached ({reason}). Connect to the internet once."


class Tensors:
    """A `.safetensors` file, read one tensor at a time. Each must be there, fit, and be used."""

    def __init__(self, path: PathLike) -> None:
        from safetensors import SafetensorError, safe_open

        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise FileNotFoundError(
                f"There is no weights file {path}. Check the path, or leave it out to download one."
            )
        try:
            self._file = safe_open(self.path, "numpy")
        except SafetensorError as error:
            raise ValueError(f"{path} is not a whole .safetensors file: {error}.") from error
        self._unused = set(self._file.keys())

    def __contains__(self, name: str) -> bool:
        return name in self._unused

    def take(self, name: str, shape: Shape) -> Array:
        """The tensor of this name, in the file's own layout."""
        if name not in self._unused:
            raise ValueError(f"{self.path} lacks the tensor {name}. Is it for another model?")
        self._unused.remove(name)
        stored = self._file.get_slice(name)
        if (found := tuple(stored.get_shape())) != tuple(shape):
            raise ValueError(f"In {self.path}, {name} has shape {found}, not {tuple(shape)}.")
        if (kind := stored.get_dtype()) not in ("F16", "F32", "F64"):
            raise ValueError(f"In {self.path}, {name} holds {kind}, and not ordinary floats.")
        return self._file.get_tensor(name)

    def check_all_taken(self, model: str, needless: str) -> None:
        """Refuse a file with more in it than the tensors that match the pattern `needless`."""
        if extra := sorted(name for name in self._unused if not re.fullmatch(needless, name)):
            raise ValueError(f"{self.path} has tensors that {model} lacks: {', '.join(extra[:5])}.")
