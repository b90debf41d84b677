"""List the course, write its notebooks, or build its site."""

import argparse
from collections.abc import Sequence

from lessons.support.contents import CHAPTERS, FOLDER, title
from lessons.support.options import command_line, folder
from minidl.support.terminal import say, shell_words
from minidl.workflow.commands.exits import clear_errors


@clear_errors()
def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m lessons", description=__doc__)
    commands = parser.add_subparsers(dest="command")
    for name, text in {
        "notebooks": "write a notebook for each chapter; those already in DIR are kept",
        "site": "run the chapters, and build them and the docs into web pages",
    }.items():
        commands.add_parser(name, help=text).add_argument("folder", metavar="DIR", type=folder)
    options = parser.parse_args(command_line("__main__") if arguments is None else arguments)

    if options.command == "notebooks":
        from lessons.support.notebooks import write_notebooks

        write_notebooks(options.folder)
        say(f"Open them with: {shell_words(['jupyter', 'lab', str(options.folder)])}")
    elif options.command == "site":
        try:
            from lessons.support.site import build_site
        except ImportError as error:
            advice = 'in minidl\'s clone, pip install -e ".[site]"'
            raise ImportError(f"Building the site needs an extra: {advice}") from error
        build_site(options.folder)
    else:
        list_chapters()


def list_chapters() -> None:
    say("The course, in order. Each chapter runs on built-in data and writes under runs/.\n")
    for chapter in CHAPTERS:
        say(f"{title(chapter):<50} python -m lessons.{chapter}")
    say("\nTo read and run them as notebooks: python -m lessons notebooks my-course")
    say("To begin the exercises: python -m lessons.exercises start my-exercises")
    say(f"Each script holds its chapter's whole text. They are in {FOLDER}")


if __name__ == "__main__":
    main()
