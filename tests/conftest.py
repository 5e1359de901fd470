import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

import dsfast


class _Handler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        self.server.requests.append(self.path)


@pytest.fixture
def serve_sets(tmp_path, monkeypatch):
    """A function that serves a folder on loopback, as the source of the standard sets."""
    servers = []

    def serve(folder):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder))
        server.requests = []
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("DSFAST_SETS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DSFAST_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        return server

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture(params=dsfast.available_instruction_sets())
def instruction_set(request):
    """Runs a test once for each instruction set that this CPU has."""
    before = dsfast.get_instruction_set()
    dsfast.set_instruction_set(request.param)
    yield request.param
    dsfast.set_instruction_set(before)
