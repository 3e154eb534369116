import os
from contextlib import ExitStack

import pytest
from graph.harness import Rig
from support.commands import start_command

pytest.register_assert_rewrite("graph.live_arm")


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "logs")
    yield rig
    rig.close()


@pytest.fixture
def start_stillheart():
    """Return a function that starts a command. Any that outlives its test is interrupted."""
    with ExitStack() as stack:
        yield lambda *words, **variables: stack.enter_context(
            start_command(os.environ | {"PYTHONUNBUFFERED": "1"} | variables, *words)
        )
