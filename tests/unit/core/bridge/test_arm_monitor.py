"""An arm whose motors saturate overshoots its path. A blocked arm leaves it at low speed."""

import pytest

from stillheart_core.bridge.arm_monitor import ArmMonitor
from stillheart_core.control.reasons import Reason
from stillheart_core.geometry import IDENTITY, Pose
from stillheart_core.timing.liveness import Timing


@pytest.mark.parametrize(
    ("speed", "path_error", "expected_reason"),
    [
        (0.16, 0.0044, None),
        (0.16, 0.005, Reason.ARM_NOT_FOLLOWING),
        (0.03, 0.002, Reason.ARM_NOT_FOLLOWING),
        (0.0, 0.0016, Reason.ARM_NOT_FOLLOWING),
        (0.0, 0.0014, None),
    ],
)
def test_following_tolerance_includes_the_braking_distance(speed, path_error, expected_reason):
    monitor = ArmMonitor(following_tolerance=0.0015)
    monitor.handle_operating_state("ENABLED", homed=True, busy=False)
    for index in range(30):
        now, x = 100 + 0.01 * index, speed * 0.01 * index
        monitor.record_expected_position(now, (x + path_error * (index >= 20), 0.0, -0.1))
        for local in (False, True):
            monitor.handle_pose(Timing(now, now, 0.0), "base", Pose((x, 0.0, -0.1), IDENTITY), local=local)
    fault = monitor.find_fault(now)
    assert (fault and fault.reason) is expected_reason
