"""`stillheart` commands as child processes."""

import signal
import subprocess
import sys
from contextlib import contextmanager


@contextmanager
def start_command(environment, *arguments, cwd=None):
    """Yield the process, with both outputs on `stdout`. One that is still running is then interrupted."""
    with subprocess.Popen(
        [sys.executable, "-m", "stillheart", *map(str, arguments)],
        env={**environment, "COLUMNS": "250"},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.send_signal(signal.SIGINT)
                try:
                    process.communicate(timeout=30)
                finally:
                    process.kill()


def finish_command(environment, *arguments, cwd=None):
    """Return the exit status and the output."""
    with start_command(environment, *arguments, cwd=cwd) as process:
        output = process.communicate(timeout=90)[0]
    return process.returncode, output


def read_until(process, text):
    """Return the output up to the first line that contains `text`."""
    output = ""
    for line in process.stdout:
        output += line
        if text in line:
            return output
    raise AssertionError(f"the command ended without printing {text!r}:\n{output}")
