"""The troubleshooting page quotes messages that the code still gives."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_each_quoted_message_is_in_the_source():
    texts = "\n".join(
        node.value
        for package in ("minidl", "lessons", "parity")
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    )
    page = (ROOT / "docs" / "troubleshooting.md").read_text(encoding="utf-8")
    tables = [block for block in page.split("\n\n") if block.startswith("| Message")]
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()]
    quoted = re.findall(r"`(.+?)`", " ".join(cells))
    assert len(quoted) > 40
    assert [message for message in quoted if message not in texts] == []
