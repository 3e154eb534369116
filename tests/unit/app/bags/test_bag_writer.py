"""What `BagWriter` and the recorder store."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from rosbags.highlevel import AnyReader
from ruamel.yaml import YAML
from support.synthetic_run import (
    START,
    build_synthetic_run,
    write_bag,
)

from stillheart.bags import Bag, BagWriter, Topic
from stillheart.bags.columns import decode_columns, encode_columns
from stillheart.bags.message_types import get_topic_typestore
from stillheart.bags.recording import estimate_receipt_time
from stillheart.ros import topics


def test_our_bags_open_in_the_official_readers_with_definitions_and_qos(tmp_path):
    directory = write_bag(tmp_path / "bag", build_synthetic_run(2.0), run={"motion": "h\N{EN DASH}1"})
    with (directory / "bag_0.mcap").open("rb") as file:
        schema, channel, _ = next(make_reader(file, validate_crcs=True).iter_messages([topics.STATE]))
    assert b"float64[3] tissue_normal" in schema.data
    assert YAML(typ="safe").load(channel.metadata["offered_qos_profiles"])[0]["reliability"] == 1
    with AnyReader([directory]) as reader:
        result = [
            reader.deserialize(raw, c.msgtype) for c, _, raw in reader.messages() if c.topic == topics.STATE
        ]
    assert [(m.state, m.tip_offset) for m in result] == [("shadow", 0.01)] * 100
    assert Bag(directory).run == {"motion": "h\N{EN DASH}1"}


@pytest.mark.slow
@given(
    st.lists(
        st.tuples(st.text(st.characters(min_codepoint=1, codec="utf-8"), max_size=6), st.integers(0, 3)),
        min_size=1,
    ),
    st.booleans(),
)
def test_columns_agree_with_rosbags_whatever_the_lengths_and_byte_order(rows, little_endian):
    topic = Topic("stillheart_msgs/msg/Command")
    store = get_topic_typestore(topic)
    sources, lists = [text for text, _ in rows], [np.arange(n) + 0.5 for _, n in rows]
    columns = {"source": sources, "forecast": lists, "previous_latency": np.arange(len(rows))}
    messages = [
        store.deserialize_cdr(raw, topic.type) for raw in encode_columns(topic.type, len(rows), columns)
    ]
    assert [(m.source, list(m.forecast)) for m in messages] == list(
        zip(sources, map(list, lists), strict=True)
    )
    raws = [bytes(store.serialize_cdr(m, topic.type, little_endian=little_endian)) for m in messages]
    result = decode_columns(topic, raws, list(columns))
    assert list(result["source"]) == sources
    assert list(result["previous_latency"]) == list(range(len(rows)))
    assert [list(row[~np.isnan(row)]) for row in result["forecast"]] == list(map(list, lists))


def test_type_of_sourced_workspace_is_stored_with_definition(tmp_path, monkeypatch):
    (definitions := tmp_path / "share/lab_msgs/msg").mkdir(parents=True)
    (definitions / "Reading.msg").write_text("float64 value\n")
    (definitions / "Pressure.msg").write_text("std_msgs/Header header\nReading reading\n")
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    with BagWriter(tmp_path / "bag") as bag:
        bag.add_topic("/pressure", "lab_msgs/msg/Pressure")
        bag.write_columns({"/pressure": {"received": START, "reading.value": 80.5}})
    assert "MSG: lab_msgs/Reading" in Bag(tmp_path / "bag").topics["/pressure"].definition
    assert next(Bag(tmp_path / "bag").messages(["/pressure"])).message.reading.value == 80.5


@pytest.mark.parametrize(
    ("received", "sent", "expected"),
    [(150, 140, 150), (0, 140, 140), (201, 140, 140), (0, 5, 100), (0, 900, 200), (0, 0, 200)],
)
def test_missing_receipt_time_is_estimated_between_polls(received, sent, expected):
    assert estimate_receipt_time(received, sent, previous_poll=100, poll=200) == expected
