"""The console's address. Its token reaches the launcher through a private file, never through ROS."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import urlsplit

HOST = "127.0.0.1"
ADDRESS_FILE_VARIABLE = "STILLHEART_CONSOLE_ADDRESS_FILE"


class Address(NamedTuple):
    port: int
    token: str

    @classmethod
    def create(cls, port: int) -> Self:
        """Return the address in the launcher's file, so that open pages survive a restart, or a new one."""
        path = os.environ.get(ADDRESS_FILE_VARIABLE)
        if path and Path(path).exists():
            url = urlsplit(Path(path).read_text())
            return cls(url.port or port, url.query.removeprefix("token=") or secrets.token_urlsafe(24))
        return cls(port, secrets.token_urlsafe(24))

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/?token={self.token}"

    def announce_url(self) -> None:
        """Write the URL to the launcher's file if there is one, else to standard output."""
        if path := os.environ.get(ADDRESS_FILE_VARIABLE):
            partial_path = Path(f"{path}.partial")
            partial_path.touch(0o600)
            partial_path.write_text(self.url)
            partial_path.replace(path)
        else:
            print(f"Console: {self.url}", flush=True)


class AddressFile:
    """The launcher's side. Start the console node with `environment`, and poll `read_url`."""

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="stillheart-console-")
        self._path = Path(self._directory.name, "address")
        self.environment = {ADDRESS_FILE_VARIABLE: str(self._path)}

    def read_url(self) -> str | None:
        """Return None until the console accepts connections."""
        return self._path.read_text() if self._path.exists() else None

    def close(self) -> None:
        self._directory.cleanup()
