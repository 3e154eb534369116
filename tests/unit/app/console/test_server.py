import asyncio
import contextlib
import json
import re
import socket
import struct
from pathlib import Path

import aiohttp
import pytest
from support import console_run as run

from stillheart.console.playback import BagSource
from stillheart.console.server import ConsoleServer, find_static_files
from stillheart.graph.console_address import ADDRESS_FILE_VARIABLE, Address, AddressFile
from stillheart_core.errors import StillheartError


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    bag = run.write_console_bag(tmp_path_factory.mktemp("console") / "bag", run.build_console_run())
    with contextlib.closing(BagSource(bag)) as source:
        yield source


@pytest.fixture(scope="module")
def address(source):
    with contextlib.closing(ConsoleServer(source, Address.create(0))) as server:
        yield server.address


def get_status(address, path, headers=None):
    """`path` and `headers` may contain {token} and {port}. A path that ends in /socket is a WebSocket's."""
    fields = address._asdict()
    url = f"http://127.0.0.1:{address.port}{path.format(**fields)}"
    headers = {name: value.format(**fields) for name, value in (headers or {}).items()}

    async def send_request():
        async with aiohttp.ClientSession(headers=headers) as session:
            if not path.endswith("/socket"):
                return (await session.get(url)).status
            try:
                async with session.ws_connect(url):
                    return 101
            except aiohttp.WSServerHandshakeError as error:
                return error.status

    return asyncio.run(send_request())


OWN_ORIGIN = {"Origin": "http://127.0.0.1:{port}"}


@pytest.mark.parametrize(
    ("path", "headers", "expected_status"),
    [
        ("/?token={token}", {}, 200),
        ("/?token={token}", {"Host": "localhost:{port}"}, 200),
        ("/{token}/main.js", OWN_ORIGIN, 200),
        ("/{token}/socket", OWN_ORIGIN, 101),
        ("/", {}, 401),
        ("/?token=", {}, 401),
        ("/?token={token}x", {}, 401),
        ("/?token=%C3%A9", {}, 401),
        ("/main.js", {}, 401),
        ("/wrong/main.js", {}, 401),
        ("/wrong/socket", OWN_ORIGIN, 401),
        ("/?token={token}", {"Host": "example.test:{port}"}, 403),
        ("/?token={token}", {"Origin": "null"}, 403),
        ("/{token}/socket", {}, 403),
        ("/{token}/socket", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/{token}/socket", {"Host": "example.test:{port}", "Origin": "http://example.test:{port}"}, 403),
        ("/{token}/..%2Fserver.py", {}, 404),
    ],
)
def test_request_needs_the_token_and_the_consoles_host_and_origin(address, path, headers, expected_status):
    assert get_status(address, path, headers) == expected_status


def test_server_listens_on_loopback_only(address):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    listeners = [row[1] for row in rows if row[3] == "0A" and row[1].endswith(f":{address.port:04X}")]
    assert listeners == [f"0100007F:{address.port:04X}"]


def test_occupied_port_is_reported(source):
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(StillheartError, match="in use"):
        ConsoleServer(source, Address.create(listener.getsockname()[1]))


def test_socket_survives_invalid_requests_and_sends_only_what_has_changed(address):
    origin = f"http://127.0.0.1:{address.port}"

    async def exchange_messages(requests):
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{origin}/{address.token}/socket", origin=origin) as connection,
        ):
            await connection.receive()
            for request in requests:
                await connection.send_str(request)
                data = (await connection.receive()).data
                yield json.loads(
                    data if isinstance(data, str) else data[4 : 4 + struct.unpack(">I", data[:4])[0]]
                )

    async def collect_replies(requests):
        return [reply async for reply in exchange_messages(requests)]

    requests = ["{", '{"type": "frame", "time": NaN}', '{"type": "release"}']
    requests += [json.dumps({"type": "frame", "time": time}) for time in (2.01, 2.05, 1.01)]
    *refusals, first, second, earlier = asyncio.run(collect_replies(requests))
    assert [reply["success"] for reply in refusals] == [False] * 3
    assert [len(frame["samples"]) for frame in (first, second, earlier)] == [51, 1, 26]
    assert [len(frame["image_sizes"]) for frame in (first, second, earlier)] == [2, 0, 2]
    assert [frame["is_continuous"] for frame in (first, second, earlier)] == [False, True, False]


def test_every_file_that_the_page_imports_is_served():
    files = find_static_files()
    sources = "".join(path.read_text() for name, path in files.items() if not name.startswith("lib/"))
    references = set(re.findall(r'(?:from |import\(|src=|href=)"(?:\./)?([\w/]+\.\w+)"', sources))
    assert {"lib/three.js", "lib/uplot.js", "main.js"} <= references <= files.keys()
    assert all(path.is_file() for path in files.values())
    assert not re.search(r"innerHTML|insertAdjacentHTML|https://", sources)


def test_address_file_is_private_and_keeps_the_address_across_restarts(monkeypatch, capsys):
    with contextlib.closing(AddressFile()) as file:
        monkeypatch.setenv(ADDRESS_FILE_VARIABLE, file.environment[ADDRESS_FILE_VARIABLE])
        assert file.read_url() is None and Address.create(0).token != Address.create(0).token
        address = Address.create(8123)
        address.announce_url()
        assert (file.read_url(), Address.create(0)) == (address.url, address)
        assert Path(file.environment[ADDRESS_FILE_VARIABLE]).stat().st_mode & 0o777 == 0o600
        assert not capsys.readouterr().out
