"""The HTTP and WebSocket server: loopback only, with a token, Host and Origin checks on every request."""

import asyncio
import contextlib
import importlib.util
import secrets
import socket
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from stillheart.console.frames import PLOT_DURATION, Frame
from stillheart.console.protocol import REQUEST, Command, FrameRequest, FrameSource, Reply, encode_frame
from stillheart.graph.console_address import HOST, Address
from stillheart_core.errors import StillheartError

STATIC_DIRECTORY = Path(__file__).parent / "static"
MAX_REQUEST_BYTES = 4096
# NiceGUI ships three.js and uPlot as self-contained ES modules. Its Python code is never imported.
LIBRARY_FILES = {
    "three.js": "elements/scene/dist/index.js",
    "uplot.js": "elements/uplot/dist/index.js",
    "uplot.css": "elements/uplot/dist/uPlot.min.css",
    "fonts.css": "static/fonts.css",
}
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'self'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def find_static_files() -> dict[str, Path]:
    """Return every file that the server offers, by its URL path under the token."""
    spec = importlib.util.find_spec("nicegui")
    if spec is None or spec.origin is None:
        raise StillheartError("the console needs the Python package nicegui; see docs/install.md")
    package = Path(spec.origin).parent
    files = {path.name: path for path in STATIC_DIRECTORY.iterdir()}
    files |= {f"lib/{name}": package / path for name, path in LIBRARY_FILES.items()}
    return files | {f"lib/fonts/{path.name}": path for path in (package / "static/fonts").iterdir()}


class ConsoleServer:
    """Serves `source` from a thread of its own until it is closed."""

    def __init__(self, source: FrameSource, address: Address) -> None:
        self._source, self._files = source, find_static_files()
        try:
            listener = socket.create_server((HOST, address.port))
        except OSError as error:
            raise StillheartError(f"cannot listen on {HOST}:{address.port}: {error.strerror}") from None
        self.address = address._replace(port=listener.getsockname()[1])
        self.page_count = 0
        application = web.Application(middlewares=[self._authorise_request])
        application.router.add_get("/", self._serve_page)
        application.router.add_get("/{token}/socket", self._serve_socket)
        application.router.add_get("/{token}/{name:.+}", self._serve_file)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        self.loop = asyncio.new_event_loop()
        self.loop.run_until_complete(self._runner.setup())
        self.loop.run_until_complete(web.SockSite(self._runner, listener).start())
        self._thread = threading.Thread(target=self.loop.run_forever, name="console_server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    @web.middleware
    async def _authorise_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        # The token is in the URL, not in a cookie: a browser sends cookies to every port of a host.
        host = request.headers.get("Host")
        if host not in (f"{HOST}:{self.address.port}", f"localhost:{self.address.port}"):
            raise web.HTTPForbidden(text="The Host header does not name this console.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text="The Origin header does not name this console.")
        token = request.query.get("token") or request.match_info.get("token", "")
        if not secrets.compare_digest(token.encode(errors="replace"), self.address.token.encode()):
            raise web.HTTPUnauthorized(text="Open the whole address that stillheart printed, with its token.")
        return await handler(request)

    async def _serve_page(self, request: web.Request) -> web.Response:
        page = self._files["index.html"].read_text(encoding="utf-8").replace("{token}", self.address.token)
        return web.Response(text=page, content_type="text/html", headers=SECURITY_HEADERS)

    async def _serve_file(self, request: web.Request) -> web.FileResponse:
        if (path := self._files.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        return web.FileResponse(path, headers=SECURITY_HEADERS)

    async def _serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        if "Origin" not in request.headers:
            raise web.HTTPForbidden(text="A WebSocket request needs an Origin header.")
        connection = web.WebSocketResponse(max_msg_size=MAX_REQUEST_BYTES, compress=False)
        await connection.prepare(request)
        self.page_count += 1
        try:
            await _Session(self._source, connection).serve_requests()
        finally:
            self.page_count -= 1
        return connection


class _Session:
    """One page. It requests each frame, so a slow page skips frames and no queue grows."""

    def __init__(self, source: FrameSource, connection: web.WebSocketResponse) -> None:
        self._source, self._connection = source, connection
        self._previous_frame: Frame | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def serve_requests(self) -> None:
        description = {"type": "description", "plot_duration": PLOT_DURATION, **self._source.description}
        await self._connection.send_json(description)
        frame_task: asyncio.Task[None] | None = None
        try:
            async for message in self._connection:
                if message.type is not WSMsgType.TEXT:
                    break
                try:
                    request = REQUEST.validate_json(message.data)
                except ValidationError as error:
                    await self._send_reply("", Reply(False, f"invalid request: {error.errors()[0]['msg']}"))
                    continue
                # Tasks run concurrently, so Release never waits behind another request.
                if not isinstance(request, FrameRequest):
                    self._start_task(self._execute_command(request))
                else:
                    if frame_task:
                        frame_task.cancel()
                    frame_task = self._start_task(self._send_frame(request.time))
        finally:
            if frame_task:
                frame_task.cancel()

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _send_frame(self, time: float) -> None:
        previous = self._previous_frame
        self._previous_frame = frame = await self._source.get_frame(time, previous)
        with contextlib.suppress(ConnectionError):
            await self._connection.send_bytes(encode_frame(self._source, frame, previous))

    async def _execute_command(self, command: Command) -> None:
        await self._send_reply(command.type, await self._source.execute_command(command))

    async def _send_reply(self, command_type: str, reply: Reply) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_json({"type": "reply", "command": command_type, **reply._asdict()})
