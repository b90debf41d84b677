"""What a file's name says about the video or photo that it comes from."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath

FRAME_WORDS = ("frame", "frames")
_ROBOFLOW_SUFFIX = re.compile(r"(_(jpe?g|png|bmp|webp))*\.rf\..+$", re.IGNORECASE)
# The numbers at a name's end that one separator sets off: `cam-2_00007` keeps its 2.
_FRAME_NUMBERS = re.compile(r"(?<=.)([-_ ])-?\d+(\1-?\d+)*$|(?<=frame)\d+([-_ ]\d+)*$", re.I)
_LAST_NUMBER = re.compile(r"(.*?)[-_ .(]*(\d+)\)?")
_WORD_END = re.compile(r"(?<=[^-_ .(])(?=[-_ .(])")
_CAMERA = re.compile(
    r"_?(img|mg|images?|dsc[a-z]?|dji|gopr|pxl|p|photo|pic|picture|download|screen ?shot)"
    r"([-_ ]?(19|20)\d\d(-?\d\d){0,2})?|(19|20)\d\d(-?\d\d){2}",
    re.IGNORECASE,
)
_VIDEO = re.compile(
    r"(.*[^a-z])?(video|vid|clip|movie)[-_ ]?\d+|.+[._](mp4|mov|avi|mkv|webm)|.*\d.*[-_ ]frame",
    re.IGNORECASE,
)
_WHOLE_SET = re.compile(
    r"((train(ing)?|val(id(ation)?)?|test(ing)?|dev|(jpeg)?images?|imgs?|set|data|20\d\d)[-_ ]?)+",
    re.IGNORECASE,
)


def original_name(path: PurePath) -> str:
    """A file's stem without Roboflow's suffix, which is all that tells augmented copies apart."""
    return _ROBOFLOW_SUFFIX.sub("", path.stem)


def from_a_camera(prefix: str) -> bool:
    """Whether this is how cameras and browsers begin every name, such as IMG or a date."""
    return bool(_CAMERA.fullmatch(prefix))


def names_a_video(prefix: str) -> bool:
    """Whether this can only be one video's name, such as `clip_7` or Roboflow's `final_mp4`."""
    return bool(_VIDEO.fullmatch(prefix))


def names_a_frame(name: str, class_names: Sequence[str]) -> bool:
    """Whether this is a frame's name, such as `frame_41`, and not that of a class of frames."""
    prefix, _ = numbered(name.casefold()) or ("", 0)
    return prefix in FRAME_WORDS and not any(one.casefold() in FRAME_WORDS for one in class_names)


def names_a_set(name: str) -> bool:
    """Whether this is what people call a whole part of a data set, such as `train_images`."""
    return bool(_WHOLE_SET.fullmatch(name))


def numbered(name: str) -> tuple[str, int] | None:
    """`match3_0041` gives ("match3", 41)."""
    match = _LAST_NUMBER.fullmatch(name)
    return (match[1], int(match[2])) if match else None


def beginnings(name: str) -> list[str]:
    """`cup_final_12` gives `cup`, `cup_final` and `cup_final_12`."""
    return [name[: end.start()] for end in _WORD_END.finditer(name)] + [name]


def group_names(paths: Sequence[PurePath], rule: str) -> list[str]:
    """The group of each path under a `--group-by` rule. Paths are relative to their class folder.

    "folder" takes the first sub-folder, and "prefix" the name without its frame numbers. Any other
    rule is a regular expression, searched in the file name: its first group, or else its match.
    """
    advice = 'Use "folder", "prefix" or a regular expression such as "^[^_]+" (up to the first _).'
    if rule == "prefix":
        names = _prefixes([original_name(path) for path in paths])
    elif rule == "folder":
        if loose := [path for path in paths if len(path.parts) < 2]:
            raise ValueError(
                f"--group-by folder needs every image in a sub-folder for its session, and "
                f"{len(loose)} are not, such as {loose[0]}. Move them, or group by a name pattern."
            )
        names = [path.parts[0] for path in paths]
    else:
        names = _matches(paths, rule, advice)
    # Classes often number their files alike, and a rule that joins only those has found nothing.
    files, groups = len(set(paths)), len(set(names))
    if files >= 10 and groups > 0.9 * files:
        raise ValueError(
            f'--group-by "{rule}" keeps next to nothing together: it makes {groups} groups of '
            f"{files} file names, such as {names[0]!r} of {paths[0].name}. {advice}"
        )
    return names


def _matches(paths: Sequence[PurePath], rule: str, advice: str) -> list[str]:
    try:
        pattern = re.compile(rule)
    except re.error as error:
        raise ValueError(
            f'--group-by "{rule}" is no regular expression: {error}. {advice}'
        ) from None
    matches = [pattern.search(path.name) for path in paths]
    names = [match[min(pattern.groups, 1)] if match else "" for match in matches]
    if missed := [path for path, name in zip(paths, names, strict=True) if not name]:
        raise ValueError(
            f'--group-by "{rule}" finds nothing in {len(missed)} of {len(paths)} file names, '
            f"such as {missed[0].name}. {advice}"
        )
    return names


def _prefixes(names: list[str]) -> list[str]:
    """Each name without its frame numbers, or without the word that marks a variant."""
    prefixes = [_FRAME_NUMBERS.sub("", name) for name in names]
    few = len(set(prefixes)) < 3
    for row, (name, prefix) in enumerate(zip(names, prefixes, strict=True)):
        longer = [one for one in beginnings(name) if len(one) > len(prefix)]
        # In IMG_0041 and in video_3_0041, the first number is what tells the sources apart.
        if longer and (from_a_camera(prefix) or (few and len(longer) > 1)):
            prefixes[row] = longer[0]

    # 12_sweep_original joins 12_sweep_-30 or 12_sweep_flipped. A name with no digit is no photo's.
    known = set(prefixes)
    stems = Counter(beginnings(name)[-2:][0] for name in known.intersection(names))
    known |= {stem for stem, count in stems.items() if count > 1}
    sources = {name for name in known if re.search(r"\d", name) and not from_a_camera(name)}
    return [next((one for one in beginnings(p) if one in sources), p) for p in prefixes]
