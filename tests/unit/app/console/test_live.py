import asyncio
import time

import pytest

from stillheart.bags import Topic
from stillheart.console.frames import Frame
from stillheart.console.history import POSE, TopicHistory
from stillheart.console.live import LiveSource
from stillheart.console.protocol import REQUEST, Reply


def execute_command(request, state="shadow", choices=None, age=0.0):
    """Return the reply, and whether the command reached the graph."""
    sent_commands = []

    async def send_command(command):
        sent_commands.append(command)
        return Reply(True, "")

    source = LiveSource(bool(choices), send_command)
    source.add_data(
        Frame(0.0, {"arms": [{"name": "PSM1", "state": state}], "choices": choices or {}}, {}), []
    )
    if request["type"] in ("engage", "select_target"):
        request = request | {"issued": time.monotonic() - age}
    return asyncio.run(source.execute_command(REQUEST.validate_python(request))), bool(sent_commands)


ENGAGE, SELECT = {"type": "engage", "arm": "PSM1"}, {"type": "select_target", "u": 1.0, "v": 2.0}
COUGH = {"type": "fault", "name": "cough"}


@pytest.mark.parametrize(
    ("request_fields", "conditions", "expected_message"),
    [
        (ENGAGE, {"age": 5.0}, "older than 2 s"),
        (ENGAGE, {"age": -60.0}, "older than 2 s"),
        (ENGAGE | {"arm": "PSM3"}, {}, "unknown arm"),
        (SELECT, {"age": 5.0}, "older than 2 s"),
        (SELECT, {"state": "engaged"}, "release the arm"),
        (SELECT, {"state": "stopping"}, "release the arm"),
        (COUGH, {}, "offers no fault"),
        ({"type": "controller", "name": "os:system"}, {"choices": {"controller": ["pd"]}}, "offers no"),
    ],
)
def test_refused_command_does_not_reach_the_graph(request_fields, conditions, expected_message):
    reply, was_sent = execute_command(request_fields, **conditions)
    assert not was_sent and not reply.success and expected_message in reply.message


@pytest.mark.parametrize("request_fields", [ENGAGE, SELECT, COUGH, {"type": "release"}])
def test_valid_command_reaches_the_graph(request_fields):
    assert execute_command(request_fields, choices={"fault": ["cough"]})[1]


def test_history_stays_bounded_and_ignores_malformed_messages():
    history = TopicHistory(Topic(POSE))
    for index in range(1000):
        history.append_payload(b"\0\1\0\0truncated", index / 100)
        history.discard_before(index / 100 - 1)
    assert len(history.payloads) == len(history.times) <= 101
    assert history.get_latest(9.99) is None
