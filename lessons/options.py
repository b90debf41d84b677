"""The command-line options that the lessons share."""

import argparse
from pathlib import Path


def lesson_parser(name: str, description: str | None) -> argparse.ArgumentParser:
    """A parser with --out and --seed."""
    parser = argparse.ArgumentParser(f"python -m lessons.{name}", description=description)
    add = parser.add_argument
    add("--out", type=folder, default=f"runs/{name}", help="replaces this lesson's last results")
    add("--seed", type=seed, default=0, help="fixes everything that is random (default: 0)")
    return parser


def folder(text: str) -> Path:
    return Path(text).expanduser()  # Windows's shells leave ~ as it is


def seed(text: str) -> int:
    return _whole_number(text, 0)


def count(text: str) -> int:
    return _whole_number(text, 1)


def _whole_number(text: str, lowest: int) -> int:
    if not text.isdecimal() or not lowest <= int(text) <= 10**9:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number from {lowest} to 10**9")
    return int(text)
