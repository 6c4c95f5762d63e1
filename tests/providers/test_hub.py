import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from hustings.providers import ModelSettings, SetupError, hub

TOKEN = "hf_0123456789abcdefghij"


@pytest.fixture
def gate():
    """A hub that gives `org/open` to anybody, and echoes the token as it refuses all else."""
    pytest.importorskip("huggingface_hub")
    tokens = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            tokens.append(self.headers["Authorization"])
            self.send_response(200 if self.path.startswith("/org/open/") else 403)
            self.send_header("X-Error-Message", f"No access for {tokens[-1]}")
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "HF_TOKEN": TOKEN}, tokens
        server.shutdown()


def model(name):
    return ModelSettings(provider="lab", id=name)


def test_only_a_gated_model_needs_the_token_and_asking_does_not_send_it(gate, tmp_path):
    env, tokens = gate
    (tmp_path / "weights").mkdir()
    names = ("org/open", "org/gated", "weights")
    assert [hub.needs_token(model(name), tmp_path, env) for name in names] == [False, True, False]
    assert not hub.needs_token(model("org/gated"), tmp_path, env | {"HF_HUB_OFFLINE": "1"})
    assert tokens == [None, None]


def test_a_refused_download_names_the_model_and_not_the_token(gate, tmp_path):
    env, tokens = gate
    with pytest.raises(SetupError, match=r"could not fetch org/gated.*No access") as raised:
        hub.fetch(model("org/gated"), tmp_path, env)
    assert tokens == [f"Bearer {TOKEN}"] and TOKEN not in str(raised.value)
