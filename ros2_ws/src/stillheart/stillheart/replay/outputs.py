"""An offline graph's log as the topics that the nodes would have published."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from stillheart.bags.columns import convert_to_nanoseconds, encode_columns
from stillheart.bags.poses import FRAME, ORIENTATION, POSITION, STAMP
from stillheart.bags.recorded_topics import SAFETY_STATUS, get_stored_name
from stillheart.bags.storage import Record
from stillheart.ros import topics
from stillheart.ros.topics import ArmNames
from stillheart_core.simulation.offline_graph import Log, OfflineGraph

type Table = dict[str, Any]


def convert_log(arm: ArmNames, graph: OfflineGraph) -> tuple[dict[str, Table], list[Record]]:
    """Take the graph's log, and return it as columns by topic and as serialised safety reports."""
    log, pose_fields = graph.take_log(), (POSITION, ORIENTATION)
    sent = log.sent
    rows_by_topic: dict[str, tuple[Sequence[Any], Sequence[str] | None]] = {
        arm.get_topic(topics.COMMAND): (log.commands, None),
        arm.get_topic(topics.STATE): (log.reports, None),
        f"{arm.arm}/measured_cp": (log.measured, pose_fields),
        f"{arm.arm}/servo_cp": (
            [(time, command.pose) for time, command in sent if command.pose],
            pose_fields,
        ),
        f"{arm.arm}/body/servo_cf": (
            [(time, [command.force]) for time, command in sent if command.force],
            ["wrench.force"],
        ),
        f"{arm.arm}/jaw/servo_jp": (
            [(time, [[command.jaw]]) for time, command in sent if command.jaw is not None],
            ["position"],
        ),
        f"{arm.master}/move_cp": (
            [(time, command.move_goal) for time, command in log.master_commands if command.move_goal],
            pose_fields,
        ),
    }
    tables = {
        name: _build_table(graph.arm_frame, *entry) for name, entry in rows_by_topic.items() if entry[0]
    }
    if hold_times := [time for time, command in sent if command.hold]:
        tables[f"{arm.arm}/hold"] = {"received": hold_times}
    return {get_stored_name(name): table for name, table in tables.items()}, _encode_safety_reports(
        arm, graph, log
    )


def _encode_safety_reports(arm: ArmNames, graph: OfflineGraph, log: Log) -> list[Record]:
    settings, rows_by_check_count, records = graph.bridge.settings, defaultdict(list), []
    for row in log.safety_reports:
        rows_by_check_count[len(row[1].checks)].append(row)
    for rows in rows_by_check_count.values():
        table = _build_table(graph.arm_frame, rows, None) | {
            "arm": arm.arm,
            "target_latency": settings.target.stamp_delay,
        }
        table |= {
            f"registration.{name}": getattr(settings.registration, name)
            for name in ("translation", "rotation")
        }
        del table["checks"]
        for index, checks in enumerate(zip(*(report.checks for _, report in rows), strict=True)):
            table |= {
                f"checks.{index}.name": [check.reason.label for check in checks],
                f"checks.{index}.passed": [check.passed for check in checks],
                f"checks.{index}.detail": [check.detail for check in checks],
                f"checks.{index}.fix": [check.reason.fix for check in checks],
            }
        times = convert_to_nanoseconds(table.pop("received")).tolist()
        raws = encode_columns(SAFETY_STATUS, len(rows), table)
        records += [
            (arm.get_topic(topics.SAFETY), time, time, raw) for time, raw in zip(times, raws, strict=True)
        ]
    return records


def _build_table(frame: str, rows: Sequence[Any], fields: Sequence[str] | None) -> Table:
    """Rows are (time, values). Without `fields`, the values are a named tuple of the message's fields."""
    times, values = zip(*rows, strict=True)
    table: Table = dict(zip(fields or values[0]._fields, zip(*values, strict=True), strict=True))
    if "pose" in table:
        table[POSITION], table[ORIENTATION] = zip(*table.pop("pose"), strict=True)
    return {"received": np.array(times), STAMP: np.array(times), FRAME: frame, **table}
