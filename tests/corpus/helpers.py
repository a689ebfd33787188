"""A scripted OpenAI-compatible server on loopback, small shapes, and the command line."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import numpy as np
from shapechat.cli.main import main

#: In a script: accept the request, and never answer it.
SILENCE = object()
_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def run(*arguments):
    return main([str(argument) for argument in arguments])


def write_box(path, size, offset=(0, 0, 0)):
    """As OBJ or OFF, by the path's extension."""
    corners = (np.indices((2, 2, 2)).reshape(3, -1).T * size + offset).tolist()
    if path.suffix == ".obj":
        lines = [f"v {x} {y} {z}" for x, y, z in corners]
        lines += ["f " + " ".join(str(n + 1) for n in quad) for quad in _QUADS]
    else:
        lines = ["OFF", "8 6 0", *(f"{x} {y} {z}" for x, y, z in corners)]
        lines += ["4 " + " ".join(map(str, [*quad[1:], quad[0]])) for quad in reversed(_QUADS)]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines) + "\n")


def build_boxes(folder, labels, split=""):
    """A corpus with a box of its own proportions for each label."""
    rows = ["file,label,split"]
    for index, label in enumerate(labels):
        write_box(folder / "shapes" / f"{index}.off", (1, 1.5, 2 + index))
        rows.append(f"{index}.off,{label},{split}")
    (folder / "labels.csv").write_text("\n".join(rows))
    flags = "--labels", folder / "labels.csv", "--points", 256, "--out", folder / "corpus"
    assert run("corpus", "build", folder / "shapes", *flags) == 0
    return folder / "corpus"


def refusal(status, message="No.", **headers):
    body = json.dumps({"error": {"message": message}})
    return status, {name.replace("_", "-"): value for name, value in headers.items()}, body


@contextmanager
def mock_endpoint(reply, script=()):
    """Answers from `script` while it lasts, and then with `reply(request)`.

    An answer is the model's text or JSON object, a raw (status, headers, body), or `SILENCE`.
    """
    mock = SimpleNamespace(reply=reply, script=list(script), requests=[], keys=[])
    lock, closing = threading.Lock(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            with lock:
                mock.requests.append(request)
                mock.keys.append(self.headers["Authorization"])
                answer = mock.script.pop(0) if mock.script else None
            answer = mock.reply(request) if answer is None else answer
            if answer is SILENCE:
                closing.wait()
                return
            if not isinstance(answer, tuple):
                text = answer if isinstance(answer, str) else json.dumps(answer)
                choice = {"message": {"content": text}, "finish_reason": "stop"}
                answer = 200, {}, json.dumps({"choices": [choice], "usage": {"total_tokens": 7}})
            status, headers, body = answer
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in ({"Content-Type": "application/json"} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        mock.url = f"http://127.0.0.1:{server.server_port}/v1"
        mock.flags = "--endpoint", mock.url, "--endpoint-model", "mock"
        try:
            yield mock
        finally:
            closing.set()
            server.shutdown()
