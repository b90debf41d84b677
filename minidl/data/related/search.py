"""The one search for images that belong on one side of a split.

There are three kinds. A *copy* is proven, by its pixels or by its Roboflow name. The frames of a
*clip* have names that begin alike and look it, or else show one scene. A *look-alike* is merely
closer to another image, in a pretrained network's features, than anything else is. It costs little
to keep it with its partner, and that catches variants that could not be proven.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from minidl.data.related.candidates import same_outline, sharing_keypoints, standing_out
from minidl.data.related.clips import Clip, find_clips
from minidl.data.related.looks import look
from minidl.data.related.matching import likeness
from minidl.data.related.names import names_a_frame, original_name
from minidl.data.related.sets import connected, with_equal
from minidl.data.related.sketches import Sketch, one_opencv_thread, read_sketches
from minidl.data.related.unnamed import by_scene, filmed, strays

_MOST_VARIANTS = 50  # that Roboflow makes of a photo; more share a name such as "image" by chance
_ACROSS_CLASSES = 0.02  # the tolerance of `likeness`: there, a small difference is the class


class Link(NamedTuple):
    """Two rows, and how they are related."""

    first: int
    second: int
    kind: str  # "identical", "same source", "near-duplicate" or "look-alike"


@dataclass(frozen=True)
class Related:
    """`copies` are just enough links to connect each set of copies; the rest are implied."""

    digests: list[str]  # of each image's pixels
    copies: list[Link]
    clips: list[Clip]
    look_alikes: list[Link]  # the closest first
    unnamed_frames: np.ndarray  # whether each image seems a frame, of a video that no name gives
    strays: list[list[int]]  # pairs of those that are probably of one video, with no proof

    @property
    def copy_sets(self) -> np.ndarray:
        """For each image, a number that it shares with its copies."""
        return connected(len(self.digests), [link[:2] for link in self.copies])

    @property
    def sources(self) -> np.ndarray:
        """For each image, a number that it shares with its copies and with its clip."""
        copies = [link[:2] for link in self.copies]
        return connected(len(self.digests), [*copies, *(clip.rows for clip in self.clips)])


def find_related(
    paths: Sequence[Path],
    labels: np.ndarray,
    class_names: Sequence[str] = (),
    features: np.ndarray | None = None,
    sketches: dict[int, Sketch] | None = None,
    verdicts: dict[str, Any] | None = None,
) -> Related:
    """Relate image files. Time and memory grow about as their number does.

    A pretrained network's `features` (N, D) add the look-alikes, and a few copies. A file that
    cannot be read is related to nothing. `sketches` are the files' own, if the caller has them.
    `verdicts` holds what an earlier search of these very files found, and is added to: the pairs
    worth comparing, and what each turned out to be.
    """
    sketches = read_sketches(paths) if sketches is None else sketches
    digests = [sketches[row].digest if row in sketches else str(row) for row in range(len(paths))]
    if not sketches:
        return Related(digests, [], [], [], np.zeros(len(paths), bool), [])
    variants, crops = _named_by_roboflow(paths, labels, sketches)
    named = [*_links(with_equal(digests), "identical"), *_links(variants, "same source")]

    # In the order of their digests, so that moving a file to another class proposes the same pairs.
    firsts = {digests[row]: row for row in reversed(sketches)}
    distinct = np.array([firsts[digest] for digest in sorted(firsts)])
    known = {} if verdicts is None else verdicts
    if "candidates" not in known:
        chosen = [sketches[row] for row in distinct]
        known["candidates"] = [*sharing_keypoints(chosen), *same_outline(chosen)]
    alike = [] if features is None else standing_out(features[distinct])
    pairs = dict.fromkeys([*map(tuple, known["candidates"]), *alike])
    with one_opencv_thread():
        proposed = [sorted(distinct[list(pair)].tolist()) for pair in pairs]
        copies, scenes = _proven(named, proposed, sketches, labels, known)
    copy_sets = connected(len(paths), [link[:2] for link in copies])
    look_alikes = [
        Link(first, second, "look-alike")
        for first, second in (sorted(distinct[list(pair)].tolist()) for pair in alike)
        if labels[first] == labels[second] and copy_sets[first] != copy_sets[second]
    ]

    clips, frames, guesses = _clips(paths, labels, class_names, sketches, copies, scenes, crops)
    return Related(digests, copies, clips, look_alikes, frames, guesses)


def _clips(
    paths: Sequence[Path],
    labels: np.ndarray,
    class_names: Sequence[str],
    sketches: dict[int, Sketch],
    copies: list[Link],
    scenes: list[tuple[int, int]],
    crops: list[list[int]],
) -> tuple[list[Clip], np.ndarray, list[list[int]]]:
    """The `clips`, `unnamed_frames` and `strays` of `Related`. Names are asked first."""
    rows, count = np.array(list(sketches)), len(paths)
    looks = np.array([look(sketch.thumbnail) for sketch in sketches.values()])
    copied = [link[:2] for link in copies]
    copy_sets, scene_sets = connected(count, copied), connected(count, scenes + copied)
    named, runs = find_clips(
        [paths[row] for row in rows],
        labels[rows],
        class_names,
        looks,
        copy_sets[rows],
        scene_sets[rows],
    )
    clips = [Clip(name, rows[members].tolist()) for name, members in named]
    clips += [Clip("", members) for members in crops]

    loose = np.isin(np.arange(count), rows)
    loose[[row for clip in clips for row in clip.rows]] = False
    near = [link[:2] for link in copies if link.kind == "near-duplicate"]
    frames = filmed(labels, copy_sets, scenes, near, loose)
    frames |= loose & [names_a_frame(original_name(path), class_names) for path in paths]
    unnamed = [rows[run].tolist() for run in runs] + by_scene(labels, scenes, frames)

    sets = connected(count, [*copied, *unnamed])[frames]
    pairs = strays(looks[frames[rows]], labels[frames], sets)
    guesses = [np.flatnonzero(frames)[pair].tolist() for pair in pairs]
    return clips + [Clip("", members) for members in unnamed], frames, guesses


def _proven(
    known: list[Link],
    pairs: list[list[int]],
    sketches: dict[int, Sketch],
    labels: np.ndarray,
    verdicts: dict[str, Any],
) -> tuple[list[Link], list[tuple[int, int]]]:
    """Of the `known` links, and the `pairs` that prove to be copies, those that join two sets.

    Also the pairs that only show one scene.
    """
    from scipy.cluster.hierarchy import DisjointSet

    sets = DisjointSet(range(len(labels)))
    links = [link for link in known if sets.merge(link.first, link.second)]
    scenes = []

    def compare(first: int, second: int) -> None:
        if sets.connected(first, second):
            return
        strict = () if labels[first] == labels[second] else (_ACROSS_CLASSES,)
        a, b = sketches[first], sketches[second]
        if (key := f"{a.digest} {b.digest} {strict}") not in verdicts:
            verdicts[key] = likeness(a, b, *strict)
        if verdicts[key] == "copy":
            sets.merge(first, second)
            links.append(Link(first, second, "near-duplicate"))
        elif verdicts[key] == "scene":
            scenes.append((first, second))

    for pair in pairs:
        compare(*pair)
    # One missed copy leaks a whole set. So an image that is left alone, although it resembles
    # several of one set, is compared with more of them.
    near = Counter(
        (row, sets[other])
        for pair in pairs
        for row, other in (pair, pair[::-1])
        if sets.subset_size(row) == 1 and labels[row] == labels[other]
    )
    for (row, root), count in near.items():
        if count >= 2 and sets.subset_size(root) <= _MOST_VARIANTS:
            for other in sorted(sets.subset(root)):
                compare(*sorted([row, other]))
    return links, scenes


def _links(sets: Iterable[list[int]], kind: str) -> list[Link]:
    return [Link(first, other, kind) for first, *others in sets for other in others]


def _named_by_roboflow(
    paths: Sequence[Path], labels: np.ndarray, rows: Iterable[int]
) -> tuple[list[list[int]], list[list[int]]]:
    """The sets of one photo's variants, and those of one frame's crops, which are no copies."""
    variants, crops = defaultdict(list), defaultdict(list)
    for row in rows:
        stem, name = paths[row].stem, original_name(paths[row])
        if name != stem and "_" in stem.rpartition(".rf.")[2]:  # a crop's number follows the suffix
            crops[name].append(row)
        elif name != stem:
            variants[labels[row], name].append(row)  # classes often number their files alike
    return (
        [one for one in variants.values() if len(one) <= _MOST_VARIANTS],
        [one for one in crops.values() if len(one) > 1],
    )
