"""`stillheart console`: the operator's console for a running graph or a bag."""

import contextlib
import os
import signal
import sys
from pathlib import Path

from stillheart.cli.client_flags import NamespaceFlag, RehearseFlag
from stillheart.graph.console_address import Address
from stillheart.graph.isolation import join_rehearsal
from stillheart.node_settings.console import ConsoleSettings
from stillheart.ros import topics


def run_command(
    bag: Path | None = None,
    /,
    *,
    port: int = 0,
    arm: str = topics.ARM,
    other_arms: tuple[str, ...] = (),
    namespace: NamespaceFlag = "/",
    rehearse: RehearseFlag = False,
) -> None:
    """Serve the operator's console for a running graph or a bag.

    Parameters
    ----------
    bag
        a bag or a run's directory to play (default: attach to the graph on ROS_DOMAIN_ID)
    port
        TCP port on 127.0.0.1; 0 selects a free one
    arm
        the first arm of the running graph
    other_arms
        its further arms
    """
    settings = ConsoleSettings(arm=arm, other_arms=other_arms, port=port)
    if bag is None:
        if rehearse:
            join_rehearsal()
        _execute_node(settings, namespace)
    else:
        _serve_bag(bag, settings.port)


def _serve_bag(path: Path, port: int) -> None:
    from stillheart.console.playback import BagSource
    from stillheart.console.server import ConsoleServer

    with (
        contextlib.closing(BagSource(path)) as source,
        contextlib.closing(ConsoleServer(source, Address.create(port))) as server,
        contextlib.suppress(KeyboardInterrupt),
    ):
        server.address.announce_url()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pause()


def _execute_node(settings: ConsoleSettings, namespace: str) -> None:
    """Replace this process with the node. Its name differs from that of a launcher's own console."""
    arguments = ["-r", f"__node:=console_{os.getpid()}", "-r", f"__ns:=/{namespace.strip('/')}"]
    arguments += ["-p", f"port:={settings.port}", "-p", f"arm:={settings.arm!r}"]
    if settings.other_arms:
        arguments += ["-p", f"other_arms:={list(settings.other_arms)!r}"]
    os.execv(sys.executable, [sys.executable, "-m", "stillheart.nodes.console", "--ros-args", *arguments])
