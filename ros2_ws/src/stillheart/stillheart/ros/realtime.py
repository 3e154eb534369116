"""Scheduling and memory set-up for a node's process."""

import contextlib
import ctypes
import gc
import os
import re
from pathlib import Path

MCL_CURRENT, MCL_ONFAULT = 1, 4
BACKGROUND_PRIORITY = 1
"""Under every control loop. It is still real-time, because these threads hold locks that the loop needs."""
FAST_DDS_RECEIVER = re.compile(r"dds\.(?:udp|shm)\.(\d+)")
CYCLONE_RECEIVERS = ("recv", "recvUC", "recvMC", "dq.user")
FIRST_RTPS_PORT = 7400


def configure_process(priority: int) -> None:
    """Apply `priority`, where the system allows it: SCHED_FIFO if positive, a nice value if negative."""
    # Start-up objects are never freed, and a full collection that scanned them would take tens of ms.
    gc.freeze()
    if priority > 0:
        # Lock the pages in use: a page fault from disk can outlast a tick.
        ctypes.CDLL(None).mlockall(MCL_CURRENT | MCL_ONFAULT)
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(PermissionError, ProcessLookupError, FileNotFoundError):
            thread_id, name = int(thread.name), (thread / "comm").read_text().strip()
            if priority > 0:
                # When a node joins or leaves, every other node's discovery threads run for tens of ms.
                level = (
                    priority if thread_id == os.getpid() or is_data_receiver(name) else BACKGROUND_PRIORITY
                )
                os.sched_setscheduler(thread_id, os.SCHED_FIFO, os.sched_param(level))
            elif priority < 0:
                os.setpriority(os.PRIO_PROCESS, thread_id, -priority)


def drop_realtime_priority() -> None:
    """Return the calling thread to normal scheduling."""
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


def is_data_receiver(thread_name: str) -> bool:
    """Whether this DDS thread receives topics' messages. RTPS gives those odd ports, and discovery even."""
    if match := FAST_DDS_RECEIVER.fullmatch(thread_name):
        return int(match[1]) > FIRST_RTPS_PORT and int(match[1]) % 2 == 1
    return thread_name in CYCLONE_RECEIVERS
