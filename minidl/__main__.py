"""`python -m minidl` is the `minidl` command."""

from minidl.workflow.commands.cli import main

main()
