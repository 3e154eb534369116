"""Starts a graph as child processes and watches it from the terminal."""

from __future__ import annotations

import math
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.live import Live

from stillheart.graph.client import create_client_node
from stillheart.graph.console_address import AddressFile
from stillheart.graph.description import NodeSpec
from stillheart.graph.isolation import IsolatedDomain
from stillheart.graph.supervisor import NodeProcesses
from stillheart_core.errors import StillheartError

if TYPE_CHECKING:
    from stillheart.graph.monitor import GraphMonitor

POLL_PERIOD = 0.05
PRINT_PERIOD = 1.0
ENGAGE_TIMEOUT = 60.0
EXIT_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class GraphRun:
    monitor: GraphMonitor

    def __init__(self, processes: NodeProcesses, console_address: AddressFile) -> None:
        self.processes, self._console_address = processes, console_address
        self._is_address_pending = False

    def start_nodes(self, nodes: Iterable[NodeSpec]) -> None:
        for node in nodes:
            is_console = node.executable == "console"
            self._is_address_pending |= is_console
            self.processes.start(node, environment=self._console_address.environment if is_console else None)

    def watch_until(self, is_finished: Callable[[], bool], engage_timeout: float = ENGAGE_TIMEOUT) -> None:
        """Raise `StillheartError` if a required node exits, or no arm engages in `engage_timeout` s."""
        console, monitor = Console(), self.monitor
        deadline, next_print_time, printed_text = time.monotonic() + engage_timeout, -math.inf, ""
        with Live(console=console, auto_refresh=False, transient=True) as live:
            while True:
                time.sleep(POLL_PERIOD)
                monitor.poll_messages()
                if is_finished():
                    return
                for warning in self.processes.check_processes():
                    console.out(f"Warning: {warning}. The graph continues without it.", highlight=False)
                for error in monitor.take_errors():
                    console.out(f"Error in {error}", style="bold red", highlight=False)
                if self._is_address_pending and (url := self._console_address.read_url()):
                    self._is_address_pending = False
                    console.out(f"Console: {url}", highlight=False)
                if not monitor.has_engaged and time.monotonic() > deadline:
                    raise StillheartError(f"the bridge did not engage: {monitor.arms[0].describe_reason()}")
                status = monitor.format_status()
                if console.is_terminal:
                    live.update(status, refresh=True)
                elif time.monotonic() > next_print_time and status.plain != printed_text:
                    next_print_time, printed_text = time.monotonic() + PRINT_PERIOD, status.plain
                    console.print(status, soft_wrap=True)


@contextmanager
def run_graph(
    nodes: Sequence[NodeSpec], log_directory: Path, domain: IsolatedDomain | None
) -> Iterator[GraphRun]:
    """Start `nodes` on `domain`, or on the environment's if it is None, and stop them in order on exit.

    SIGTERM and a closed terminal raise `KeyboardInterrupt`, as Ctrl-C does.
    """
    environment = domain.get_environment() if domain else {}
    os.environ.update(environment)
    with ExitStack() as stack:
        # SIGINT too, since a script's background job inherits it as ignored.
        _set_exit_handler(signal.default_int_handler)
        stack.callback(_set_exit_handler, signal.default_int_handler)
        address = stack.enter_context(closing(AddressFile()))
        run = GraphRun(stack.enter_context(NodeProcesses(environment, log_directory)), address)
        # A second Ctrl-C must not interrupt the ordered shutdown, during which the arm retreats.
        stack.callback(_set_exit_handler, signal.SIG_IGN)
        run.start_nodes(nodes)
        node = stack.enter_context(create_client_node("graph_monitor"))
        from stillheart.graph.monitor import GraphMonitor

        run.monitor = GraphMonitor(
            node, [node.arm_names for node in nodes if node.executable == "dvrk_bridge"]
        )
        yield run


def _set_exit_handler(handler: Callable[..., object] | signal.Handlers) -> None:
    for number in EXIT_SIGNALS:
        signal.signal(number, handler)
