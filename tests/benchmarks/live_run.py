"""Runs `stillheart demo` and samples what each of its processes costs."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.processes import find_node_processes

WARM_UP_TIME = 8


class Sample(NamedTuple):
    time: float
    cpu_seconds: dict
    megabytes: dict
    private_megabytes: dict
    """Without the libraries' pages, which the kernel may reclaim and so hide a leak."""


class LiveRun(NamedTuple):
    metrics: dict
    seconds_to_tracking: float
    samples: list

    def compute_cpu_percent(self):
        first, last = self.samples[0], self.samples[-1]
        return {
            name: 100 * (last.cpu_seconds[name] - cpu_seconds) / (last.time - first.time)
            for name, cpu_seconds in first.cpu_seconds.items()
        }


def take_sample(pid):
    sample = Sample(time.monotonic(), {}, {}, {})
    for name, child in {"stillheart demo": pid, **find_node_processes(pid)}.items():
        fields = Path(f"/proc/{child}/stat").read_text().rpartition(")")[2].split()
        sample.cpu_seconds[name] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        pages = Path(f"/proc/{child}/statm").read_text().split()
        resident, shared = (int(count) * os.sysconf("SC_PAGE_SIZE") / 1e6 for count in pages[1:3])
        sample.megabytes[name], sample.private_megabytes[name] = resident, resident - shared
    return sample


def run_demo(*words, parameters=None, seconds=22, out=None, handle_console=str):
    """Sample from `WARM_UP_TIME` s after tracking begins until `seconds`.

    `parameters` are keyed by node. `handle_console` is called with the console's address.
    """
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch) / "run"
        command = [sys.executable, "-u", "-m", "stillheart", "demo", "--out", out, *map(str, words)]
        if parameters:
            sections = {node: {"ros__parameters": values} for node, values in parameters.items()}
            (Path(scratch) / "p.yaml").write_text(json.dumps(sections))
            command += ["--parameters", Path(scratch) / "p.yaml"]
        start_time = time.monotonic()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            samples, tracking_time = [], None
            for line in process.stdout:
                if line.startswith("Console: "):
                    handle_console(line.split()[-1])
                if "engaged  " in line:
                    tracking_time = tracking_time or time.monotonic()
                    if WARM_UP_TIME < time.monotonic() - tracking_time < seconds:
                        samples.append(take_sample(process.pid))
        metrics = json.loads((out / "metrics.json").read_text())
    return LiveRun(metrics, tracking_time - start_time, samples)
