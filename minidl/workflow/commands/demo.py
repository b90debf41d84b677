"""`minidl demo`: a local page on which to try a run's model, look inside it and review labels."""

import signal
import sys
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from minidl.support.terminal import note
from minidl.workflow.commands.output import Results
from minidl.workflow.demo.panels import Panels
from minidl.workflow.demo.server import LOOPBACK, application, listen, serve


def command(run: str, data: str | None = None, port: int = 0, browser: bool = True) -> Results:
    """The page's address. The command then serves it until it is stopped."""
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):  # so that these too delete the uploads
        signal.signal(getattr(signal, name), lambda *_: sys.exit())
    with listen(port) as listener, TemporaryDirectory(prefix="minidl-demo-") as scratch:
        port = listener.getsockname()[1]
        app, url = application(Panels(run, data), port, Path(scratch)), f"http://{LOOPBACK}:{port}"
        yield {"url": url}, f"Demo: {url}"
        note("Only this computer can open it. Stop it with Ctrl-C.")
        if browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            serve(app, listener)
