"""A failed download names its real cause."""

import functools
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from minidl.applications.hub import HubFile

FILE = HubFile("some/model", "0" * 40, "0" * 64, 1)


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A local server in the hub's place. It answers with `status`, and keeps the headers seen."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.seen.append(self.headers)
            self.send_response(server.status)
            for key, value in {"X-Repo-Commit": "0" * 40, "ETag": "a", "Content-Length": 1}.items():
                self.send_header(key, value)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        download = functools.partial(huggingface_hub.hf_hub_download, endpoint=address)
        monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_refusal_is_named_and_no_token_is_sent(hub, status, monkeypatch):
    hub.status = status
    monkeypatch.setenv("HF_TOKEN", "hf_made_up")
    with pytest.raises(OSError, match=f"HTTP status {status}") as refusal:
        FILE.download()
    assert "internet" not in str(refusal.value)
    assert hub.seen and not any("Authorization" in headers for headers in hub.seen)


def test_a_cache_that_cannot_be_written_is_named(hub, tmp_path):
    hub.status = 200
    (tmp_path / "cache").touch()
    with pytest.raises(OSError, match=r"cache folder .*cache cannot be written: Not a directory"):
        FILE.download()


def test_offline_mode_is_named(hub, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(OSError, match="HF_HUB_OFFLINE is set"):
        FILE.download()
