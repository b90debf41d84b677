"""`python -m lessons` lists the course."""

import ast
from pathlib import Path

from minidl.support.terminal import say

# Each lesson, in order, with the exercises that follow it.
COURSE = {
    "prototype_baseline": "",
    "backprop": "1 to 10",
    "ball_cnn": "",
    "convolution": "11 to 13",
    "overfitting": "14 and 15",
    "shot_classifier": "16 to 18",
}


def main() -> None:
    say("The course, in order. Each lesson runs on built-in data and writes under runs/.\n")
    for number, (lesson, exercises) in enumerate(COURSE.items(), start=1):
        source = Path(__file__).with_name(f"{lesson}.py").read_text(encoding="utf-8")
        say(f"{number}. python -m lessons.{lesson}")
        say(f"   {str(ast.get_docstring(ast.parse(source))).splitlines()[0]}")
        if exercises:
            say(f"   Then exercises {exercises}.")
    say("\nTo begin the exercises: python -m lessons.exercises start my-exercises")
    say(f"The scripts are meant to be read. They are in {Path(__file__).parent}")
    say("The project's docs/course.md has a page for each, with questions and things to try.")


if __name__ == "__main__":
    main()
