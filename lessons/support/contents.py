"""The chapters, in order."""

import ast
from pathlib import Path

FOLDER = Path(__file__).parents[1]
CHAPTERS = (
    "prototype_baseline",
    "gradient_descent",
    "backprop",
    "optimization",
    "convolution",
    "ball_cnn",
    "overfitting",
    "deep_networks",
    "shot_classifier",
    "attention",
    "speed",
    "find_the_ball",
)


def source(chapter: str) -> str:
    return (FOLDER / f"{chapter}.py").read_text(encoding="utf-8")


def title(chapter: str) -> str:
    """The chapter's first heading, which begins with its number."""
    return str(ast.get_docstring(ast.parse(source(chapter)))).splitlines()[0].removeprefix("# ")


def exercises_after(chapter: str) -> list[str]:
    from lessons.exercises import course

    return course.CHAPTERS.get(CHAPTERS.index(chapter) + 1, [])
