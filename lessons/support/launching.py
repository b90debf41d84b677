"""Running a chapter as `python -m lessons.NAME`, or as `lessons.NAME.main()`.

A chapter is a plain script, with no function round it, so an ordinary import would run it. Under
its module name, Python is therefore given the three lines of `MODULE`, which only define `main`.
"""

import ast
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from types import CodeType

from lessons.support.contents import CHAPTERS, FOLDER, exercises_after, source

MODULE = """from lessons.support.launching import run
def main(arguments=None): run({chapter!r}, arguments)
if __name__ == "__main__": main()
"""


class Launcher:
    """An import finder for the chapters' names."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        package, _dot, chapter = name.partition(".")
        if package != "lessons" or chapter not in CHAPTERS:
            return None
        path = str(FOLDER / f"{chapter}.py")
        return spec_from_file_location(name, path, loader=_Loader(name, path))


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        return compile(MODULE.format(chapter=fullname.partition(".")[2]), f"<{fullname}>", "exec")


def run(chapter: str, arguments: Sequence[str] | None = None) -> None:
    """Run the script from top to bottom, and print the headings of its text on the way."""
    import numpy as np

    from lessons.support.options import command_line, parse
    from minidl.support.terminal import say
    from minidl.workflow.commands.exits import clear_errors

    arguments = command_line(chapter) if arguments is None else arguments
    options = parse(chapter, arguments)  # before the script's imports, so that --help is quick
    path, namespace, heading = str(FOLDER / f"{chapter}.py"), {"__name__": chapter}, ""
    before, sys.argv = sys.argv, [path, *arguments]
    try:
        with clear_errors(), np.printoptions():
            for statement in ast.parse(source(chapter)).body:
                match statement:
                    case ast.Expr(ast.Constant(str(text))):
                        heading = [heading, *re.findall(r"^#+ (.*)", text, re.MULTILINE)][-1]
                    case _:
                        if heading:
                            say(f"\n{heading}\n{'-' * len(heading)}")
                            heading = ""
                        exec(compile(ast.Module([statement], []), path, "exec"), namespace)
            say(f"\nThe pictures are in {options.out}. The text is in {path}")
            if names := exercises_after(chapter):
                say(f"Its exercises: {', '.join(names)}.")
    finally:
        sys.argv = before
