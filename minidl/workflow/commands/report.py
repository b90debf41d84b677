"""`minidl report`: drawing a run's report again."""

from minidl.workflow.commands.output import Results
from minidl.workflow.reporting.pages import report


def command(run: str) -> Results:
    """Where the page was written."""
    page = report(run)
    yield {"report": str(page)}, f"Report: {page}"
