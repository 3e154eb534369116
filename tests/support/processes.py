"""Waits on child processes, and finds the nodes that a command has started."""

import contextlib
import time
from pathlib import Path


def wait_for_exit(process, expected_code=0):
    """Wait for the exit, and return the output that has not been read."""
    output = process.communicate(timeout=120)[0]
    assert process.returncode == expected_code, output
    assert "Traceback" not in output, output
    return output


def find_node_processes(pid):
    """Return the process ID of each node that the command has started, by node name."""
    nodes = {}
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        for word in Path(f"/proc/{child}/cmdline").read_text().split("\0"):
            if word.startswith("__node:="):
                nodes[word.removeprefix("__node:=")] = int(child)
    return nodes


def select_running(pids):
    running = []
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            running += [pid] if Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z" else []
    return running


def wait_until(condition, description, timeout=30.0):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {description}"
        time.sleep(0.01)
    return result
