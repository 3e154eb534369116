"""Nodes as plain child processes, for installations without the `ros2` command."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from stillheart.graph.description import SINGLE_THREAD_ENVIRONMENT, NodeSpec
from stillheart.graph.parameter_files import write_node_parameters
from stillheart_core.errors import StillheartError

EXIT_TIMEOUT = 5.0
PR_SET_PDEATHSIG = 1


class NodeProcesses:
    """A context that leaves no process behind. Each node's output goes to `<log_directory>/<name>.log`."""

    def __init__(self, environment: Mapping[str, str], log_directory: Path) -> None:
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self.log_directory = log_directory
        self._nodes: dict[str, NodeSpec] = {}
        self._scratch = tempfile.TemporaryDirectory(prefix="stillheart-")
        self._environment = {
            **os.environ,
            **SINGLE_THREAD_ENVIRONMENT,
            "ROS_LOG_DIR": self._scratch.name,
            **environment,
        }
        log_directory.mkdir(parents=True, exist_ok=True)

    def start(
        self,
        node: NodeSpec,
        name: str = "",
        environment: Mapping[str, str] | None = None,
        prefix: Sequence[str] = (),
    ) -> None:
        """`name` distinguishes two processes of one node, and `prefix` is a command that runs it."""
        name = name or node.name
        parameter_file = write_node_parameters(node.parameters, Path(self._scratch.name, f"{name}.yaml"))
        command = [*prefix, sys.executable, "-m", f"stillheart.nodes.{node.executable}", "--ros-args"]
        command += ["--params-file", str(parameter_file)]
        for old, new in {"__node": node.name, **node.remappings}.items():
            command += ["-r", f"{old}:={new}"]
        with (self.log_directory / f"{name}.log").open("ab") as log:
            self._nodes[name] = node
            self.running[name] = subprocess.Popen(
                command,
                env={**self._environment, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=_detach_from_terminal,
            )

    def check_processes(self) -> list[str]:
        """Raise `StillheartError` if a required node has exited. Report each optional one's exit once."""
        warnings = []
        for name, process in list(self.running.items()):
            if (code := process.poll()) is None:
                continue
            last_lines = (self.log_directory / f"{name}.log").read_text(errors="replace").splitlines()[-1:]
            cause = f"was killed by {signal.Signals(-code).name}" if code < 0 else "exited"
            message = f"{name} {cause}" + "".join(f": {line}" for line in last_lines if code > 0)
            if self._nodes[name].node_type.is_required:
                raise StillheartError(message)
            del self.running[name]
            warnings.append(message)
        return warnings

    def stop(self, names: Iterable[str]) -> None:
        """Terminate these nodes in order of shutdown stage, and kill any that outlasts `EXIT_TIMEOUT`."""
        stages = {name: self._nodes[name].node_type.shutdown_stage for name in names if name in self.running}
        for stage in sorted(set(stages.values())):
            processes = [self.running.pop(name) for name in stages if stages[name] == stage]
            for process in processes:
                process.terminate()
                process.send_signal(signal.SIGCONT)
            for process in processes:
                try:
                    process.wait(EXIT_TIMEOUT)
                except subprocess.TimeoutExpired:
                    process.kill()
                    process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.stop(self.running)
        self._scratch.cleanup()


_prctl = ctypes.CDLL(None).prctl


def _detach_from_terminal() -> None:
    """Leave Ctrl-C to the parent, which stops the nodes in order; receive SIGTERM if the parent is killed."""
    os.setpgid(0, 0)
    _prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
