"""A private ROS domain, on loopback, for each simulation or replay: it must never reach a real arm."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from stillheart_core.errors import StillheartError

LAUNCH_DIRECTORY = Path(__file__).parents[1] / "launch"
# Past 101 a domain's ports fall among Linux's ephemeral ones; labs mostly use the low numbers.
DOMAINS = range(101, 59, -1)


class IsolatedDomain:
    """Holds the domain until closed or until this process exits. `join_rehearsal` finds a rehearsal's."""

    def __init__(self, *, is_rehearsal: bool = False) -> None:
        for number in DOMAINS:
            if str(number) != os.environ.get("ROS_DOMAIN_ID", "").strip() and (lock := _lock_domain(number)):
                self.number, self._locks = number, [lock]
                break
        else:
            raise StillheartError(f"ROS domains {DOMAINS[-1]} to {DOMAINS[0]} are all in use on this machine")
        if is_rehearsal:
            self._locks.append(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
            self._locks[-1].bind(_get_rehearsal_address(number))

    def get_environment(self) -> dict[str, str]:
        return build_domain_environment(self.number)

    def close(self) -> None:
        for lock in self._locks:
            lock.close()


def build_domain_environment(number: int) -> dict[str, str]:
    """Return the variables that confine a process to loopback and domain `number`, whatever it inherits."""
    profile = str(LAUNCH_DIRECTORY / "loopback.xml")
    return {
        "ROS_DOMAIN_ID": str(number),
        "RMW_IMPLEMENTATION": "rmw_fastrtps_cpp",
        "FASTRTPS_DEFAULT_PROFILES_FILE": profile,
        "FASTDDS_DEFAULT_PROFILES_FILE": profile,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
        "ROS_LOCALHOST_ONLY": "",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
    }


def join_rehearsal() -> None:
    """Put this process on the domain of this user's running rehearsal. Call it before `rclpy.init`."""
    numbers = [number for number in DOMAINS if _is_rehearsal_running(number)]
    if not numbers:
        raise StillheartError("no rehearsal is running; start one with `stillheart run --rehearse`")
    if len(numbers) > 1:
        raise StillheartError(
            f"{len(numbers)} rehearsals are running, on domains {numbers}; stop all but one"
        )
    os.environ.update(build_domain_environment(numbers[0]))


def _get_rehearsal_address(number: int) -> str:
    return f"\0stillheart-rehearsal-{os.getuid()}-{number}"


def _is_rehearsal_running(number: int) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(_get_rehearsal_address(number)) == 0


def _lock_domain(number: int) -> socket.socket | None:
    """Lock the domain against other runs, unless one has it or any DDS program holds its ports."""
    lock = socket.socket(socket.AF_UNIX)
    first_port = 7400 + 250 * number
    try:
        # An abstract socket is a lock that the kernel frees however its holder exits.
        lock.bind(f"\0stillheart-domain-{number}")
        for port in (first_port, *range(first_port + 10, first_port + 74, 2)):
            with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        lock.close()
        return None
    return lock
