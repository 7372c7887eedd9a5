"""An HTTP proxy on loopback that makes a server slow or unreliable, and notes each request."""

import asyncio
import itertools
import threading
from contextlib import suppress

import aiohttp
from aiohttp import web
from yarl import URL

_PER_HOP = {"connection", "transfer-encoding", "expect"}


class Proxy:
    """`fault(method, path)` gives None, a status, "drop" (no answer) or "cut" (half of the answer)."""

    def __init__(self, target_port, delay=0.0):
        self.delay, self.fault, self.requests, self.port = delay, lambda method, path: None, [], 0
        self._target = f"http://127.0.0.1:{target_port}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    @property
    def endpoint(self):
        return f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        self._thread.start()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def start(self):
        """Listen, on the same port as before."""
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()

    def stop(self):
        """Refuse connections."""
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()

    async def _start(self):
        self._client = aiohttp.ClientSession(
            read_bufsize=1 << 22, auto_decompress=False, skip_auto_headers=["Content-Type", "Accept-Encoding"]
        )
        self._runner = web.ServerRunner(
            web.Server(self._relay, access_log=None, read_bufsize=1 << 22), shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port).start()
        self.port = self._runner.addresses[0][1]

    async def _stop(self):
        await self._runner.cleanup()
        await self._client.close()

    async def _relay(self, request):
        self.requests.append((request.method, request.raw_path))
        fault = self.fault(request.method, request.raw_path)
        with suppress(ConnectionError, aiohttp.ClientError):
            if "Expect" in request.headers:
                request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            body = await request.content.read()
            await asyncio.sleep(self.delay)
            if isinstance(fault, int):
                return web.Response(status=fault)
            if fault != "drop":
                return await self._answer(request, body, whole=fault is None)
        if request.transport:
            request.transport.close()
        return web.Response()

    async def _answer(self, request, body, whole):
        url, headers = URL(self._target + request.raw_path, encoded=True), _passed_on(request.headers)
        async with self._client.request(
            request.method, url, headers=headers, data=body or None, allow_redirects=False
        ) as answer:
            data = await answer.read()
        response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers))
        await response.prepare(request)
        await response.write(data if whole else data[: len(data) // 2])
        if not whole:
            raise ConnectionResetError
        return response


def _passed_on(headers):
    return {name: value for name, value in headers.items() if name.lower() not in _PER_HOP}


def every(period, faults=(503, "drop", 500, "cut", 429)):
    """A `fault` that spoils one request in `period`, each time in the next way."""
    plan = itertools.cycle([each for fault in faults for each in (fault, *[None] * (period - 1))])
    return lambda method, path: next(plan)
