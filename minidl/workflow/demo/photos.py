"""Where a run's photos are now. Only a file with the bytes that the run recorded counts as one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from minidl.data.clip_frames import with_frames
from minidl.data.layouts.listing import all_files, is_video
from minidl.data.layouts.reading import Sample
from minidl.data.zips import as_folder, through_zip
from minidl.support.files import PathLike
from minidl.workflow.audit.findings import file_digest
from minidl.workflow.run.folder import RunFolder


class Photos:
    """`rows` are those of split.csv, by name: the path within the data.

    `written` are the photos' full paths at the time of training, if known. `moved_to` is a folder
    or zip to search instead.
    """

    def __init__(self, run: RunFolder, written: list[str], moved_to: PathLike | None) -> None:
        self.rows = {row["path"]: row for row in run.split_rows()}
        self.moved_to, root = moved_to, self._root(written)
        self.root = root or Path(run.finished()["data"]).absolute()
        self._found: dict[str, Path | None] = {}
        self._frames: dict[Path, list[Path]] = {}  # of each clip
        self._namesakes: dict[str, list[Path]] = defaultdict(list)
        if moved_to is not None and not Path(moved_to).expanduser().exists():
            raise FileNotFoundError(f"{moved_to} does not exist. Give the photos' folder or zip.")
        place = Path(moved_to).expanduser() if moved_to else None if root else self.root
        if place and (place.is_dir() or (place.suffix.lower() == ".zip" and place.exists())):
            for path in all_files(as_folder(place)):
                self._namesakes[path.name].append(path)
        if moved_to is not None and not any(map(self.find, self.rows)):
            raise ValueError(f"{moved_to} holds none of the photos that {run.path} was trained on.")

        # A clip's frames are files in the cache, whose paths do not end in their names.
        frames = {name: self.find(name) for name in self.rows if _is_frame(name)}
        self._names = {str(path): name for name, path in frames.items() if path}
        by_digest = {self.rows[name]["sha256"]: name for name in frames}
        for old in written if frames else ():  # those of a clip that has moved
            if not self.name_of(old) and (name := by_digest.get(_digest(Path(old)))):
                self._names[old], self._found[name] = name, frames[name] or Path(old)

    def find(self, name: str) -> Path | None:
        """The photo's file, or None if it is gone or has changed."""
        if name not in self._found:
            same = (p for p in self._places(name) if _digest(p) == self.rows[name]["sha256"])
            self._found[name] = next(same, None)
        return self._found[name]

    def name_of(self, written: str) -> str | None:
        """The name of the photo at this full path, if it is one of the run's."""
        names = [name for _, name in self._readings(written)]
        own = (name for name in names if self.root / name == Path(written))
        return next(own, names[0] if names else self._names.get(written))

    def _places(self, name: str) -> Iterator[Path]:
        """Where a file may be, the likeliest place first."""
        folder, _, last = name.rpartition("/")
        if _is_frame(name):
            for clip in filter(Path.is_file, self._places(folder)):
                if clip not in self._frames:
                    samples, _ = with_frames([Sample(clip, "", None)])
                    self._frames[clip] = [sample.path for sample in samples]
                yield from (path for path in self._frames[clip] if path.stem.endswith(last))
        else:
            others = self._namesakes.get(last, [])
            yield from sorted(others, key=lambda path: not path.as_posix().endswith(f"/{name}"))
            yield through_zip(self.root / name)

    def _root(self, written: Iterable[str]) -> Path | None:
        roots = Counter(root for path in written for root, _ in self._readings(path))
        return Path(roots.most_common(1)[0][0]) if roots else None

    def _readings(self, written: str) -> list[tuple[str, str]]:
        """Each way to cut a full path into a folder and a photo's name, the longest name first."""
        parts = Path(written).as_posix().split("/")
        cuts = (("/".join(parts[:at]) + "/", "/".join(parts[at:])) for at in range(1, len(parts)))
        return [(root, name) for root, name in cuts if name in self.rows]


def _is_frame(name: str) -> bool:
    """Frame 12 of a clip is named `clip.mp4/000012`."""
    return Path(name).name.isdigit() and is_video(Path(name).parent.name)


def _digest(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError:
        return ""
