"""Serving the page to this computer alone.

Gradio's own `launch` obeys environment variables that can share the page, open folders to it and
report its use. So the socket is ours, and only the requests that the page needs reach Gradio.
"""

import os
import re
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from socket import create_server, socket
from typing import Any

from minidl.workflow.demo.panels import FILES, Panels

LOOPBACK = "127.0.0.1"
LARGEST_UPLOAD = "2gb"
# Not among these are Gradio's routes that serve files, fetch addresses or edit the program.
_ROUTES = re.compile(
    r"/(|config|theme\.css|favicon\.ico|(assets|static|svelte)/.+"
    r"|gradio_api/(info|upload|upload_progress|queue/(join|data)|heartbeat/\w+))"
)
# The browser itself then refuses to load anything from elsewhere, or to send anything there.
_POLICY = (
    b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    b"form-action 'none'; frame-ancestors 'none'"
)

Message = dict[str, Any]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Any, Any, Any], Awaitable[None]]  # as the ASGI standard has it


def listen(port: int) -> socket:
    """A socket on the loopback address. Port 0 is any free one."""
    if not find_spec("gradio"):
        raise ImportError('The demo needs Gradio: in minidl\'s clone, pip install -e ".[demo]"')
    try:
        return create_server((LOOPBACK, port))
    except (OSError, OverflowError):
        raise OSError(f"Port {port} is taken or not allowed. Choose another --port.") from None


def application(panels: Panels, port: int, scratch: Path) -> App:
    """The page, with uploads going to `scratch`. Gradio reads its settings on being imported."""
    for name in [name for name in os.environ if name.startswith(("GRADIO_", "SPACE", "OTEL_"))]:
        del os.environ[name]
    os.environ.update(GRADIO_ANALYTICS_ENABLED="False", GRADIO_TEMP_DIR=str(scratch))
    import gradio as gr
    from fastapi import FastAPI

    from minidl.workflow.demo.page import build_page

    fonts = [gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")]
    theme = gr.themes.Default(
        primary_hue="indigo", radius_size="lg", font=fonts, font_mono="monospace"
    )
    app = gr.mount_gradio_app(
        FastAPI(),
        build_page(panels, scratch),
        "/",
        footer_links=[],
        run_history=False,
        show_error=False,
        max_file_size=LARGEST_UPLOAD,
        ssr_mode=False,
        theme=theme,
        css_paths=FILES / "style.css",
    )
    return guarded(app, port)


def guarded(app: App, port: int) -> App:
    """`app`, for the page's own requests only. Another site open in the browser gets nothing."""
    from starlette.responses import PlainTextResponse

    hosts = {f"{name}:{port}".removesuffix(":80").encode() for name in (LOOPBACK, "localhost")}

    async def guard(scope: Message, receive: Any, send: Send) -> None:
        async def with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", _POLICY)]
            await send(message)

        if scope["type"] != "lifespan":
            headers = dict(scope["headers"])
            own = b"http://" + (host := headers.get(b"host", b""))
            is_own = host in hosts and headers.get(b"origin", own) == own
            if not (is_own and _ROUTES.fullmatch(scope["path"])):
                return await PlainTextResponse("Not part of the demo.", 403)(scope, receive, send)  # type: ignore[arg-type]
        await app(scope, receive, with_policy)

    return guard


def serve(app: App, listener: socket) -> None:
    """Answer requests until Ctrl-C."""
    import uvicorn

    # An open page never hangs up, so stopping does not wait for it, nor report it as a fault.
    config = uvicorn.Config(app, ws="none", log_level="critical", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
