"""What the name of a folder, a file or a column says about its contents."""

import re
import unicodedata
from functools import lru_cache

_SPLIT_WORDS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "validate", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout"], "test"),
}
_PACKAGING = re.compile(
    r"(jpeg|png)?images?|imgs?|photos?|pictures?|pics|frames|files|jpe?g|png|data|(data)?sets?"
    r"|part|batch|all|labels?|annotations?|meta(data)?"
)
_NO_LABEL = re.compile(
    r"unknown|unlabell?ed|unsorted|pred(ict(ions?)?)?|inference|samples?|single|new"
)
_SESSION = re.compile(
    r"(mon|tues|wednes|thurs|fri|satur|sun)day|(day|week|session|cam|camera|video|vid|clip|match"
    r"|game|take|run|batch|part|scene|site|patient)[-_ ]?(\d+|[-_ ][a-z])"
    r"|(session|video|clip|match)[a-z]|\d{4}[-_.]?\d\d[-_.]?\d\d.*",
    re.IGNORECASE,
)
_JOINED = re.compile(r"^(train|training|val|valid|validation|test|dev)(?=set|data|im|labels)")


def as_text(name: str) -> str:
    """One spelling for each name: macOS stores é as e and an accent, others as one letter.

    A byte that is not UTF-8, as old Windows zips leave, becomes an escape that any file can hold.
    """
    return unicodedata.normalize("NFC", name.encode("utf-8", "backslashreplace").decode())


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a name in lower case, without numbers: `segTrain_2017` gives seg, train."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return tuple(
        word
        for run in re.findall(r"[^\W\d_]+", spaced)
        for word in _JOINED.sub(r"\1 ", run).split()
    )


def split_of(name: str) -> str | None:
    """The split that a name mentions, if it mentions just one: `training_set` gives "train"."""
    splits = {_SPLIT_WORDS[word] for word in words(name) if word in _SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def subject_of(name: str) -> tuple[str, ...]:
    """The words that speak neither of splits nor of packaging: `cat_images_train` gives cat."""
    return tuple(w for w in words(name) if w not in _SPLIT_WORDS and not _PACKAGING.fullmatch(w))


def is_packaging(name: str) -> bool:
    """Whether a name, such as `images` or `train2017`, says nothing of what the pictures show."""
    return bool(words(name)) and not subject_of(name)


def is_unlabelled(name: str) -> bool:
    """Whether a name, such as `unknown` or `seg_pred`, says that the pictures have no class."""
    return any(map(_NO_LABEL.fullmatch, words(name)))


def is_session(name: str) -> bool:
    """Whether a name, such as `day2`, `monday` or a date, says when or how pictures were taken."""
    return bool(_SESSION.fullmatch(name))
