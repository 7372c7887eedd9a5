"""A web server on loopback for one folder, with or without range requests."""

import io
import re
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class _Whole(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class _Ranged(_Whole):
    def send_head(self):
        file, wanted = Path(self.translate_path(self.path)), re.match(r"bytes=(\d+)-(\d+)", self.headers["Range"] or "")
        if not (wanted and file.is_file()):
            return super().send_head()
        data, first = file.read_bytes(), int(wanted[1])
        part = data[first : int(wanted[2]) + 1]
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{first + len(part) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(part)))
        self.end_headers()
        return io.BytesIO(part)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def http_server(folder, ranges=True):
    """Gives the port."""
    with _Server(("127.0.0.1", 0), partial(_Ranged if ranges else _Whole, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
