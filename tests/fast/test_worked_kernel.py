"""The kernel that the architecture page works through."""

import inspect
import re

from minidl.fast.kernels import channelwise
from tests.fast.processes import ROOT


def test_it_runs_and_is_the_one_in_the_source():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    code = re.search(r"### One kernel.*?```python\n(.*?)```", page, re.DOTALL)[1]
    exec(code, {"__name__": "page"})
    kernel = code[code.index("def masked") : code.index("\n\n\nx =")]
    assert kernel.replace("def ", "def _") in inspect.getsource(channelwise)
