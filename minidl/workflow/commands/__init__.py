"""The `minidl` command, with a file for each of its sub-commands."""
