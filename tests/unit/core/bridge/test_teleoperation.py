import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stillheart_core.bridge.master_control import MasterCommand, MasterControl
from stillheart_core.bridge.teleoperation import Teleoperation, TeleoperationSettings
from stillheart_core.geometry import IDENTITY, Pose, compute_rotation_angle
from stillheart_core.timing.liveness import Timing

STAND_OFF = (0.0, 0.0, 0.005)


def roll(angle):
    return 0.0, 0.0, math.sin(angle / 2), math.cos(angle / 2)


class Session:
    """An active `Teleoperation` that is fed master samples at 100 Hz."""

    def __init__(self, jaw=0.0, **settings):
        self.now = 100.0
        self.teleoperation = Teleoperation(TeleoperationSettings(**settings), (0.0, 0.0, 1.0))
        self.teleoperation.begin(self.now, STAND_OFF, IDENTITY, jaw)
        self.teleoperation.active = True
        self.control, self.commands = None, []

    def send_samples(self, heights, angle=0.0, gripper=None):
        for height in heights:
            self.now += 0.01
            timing = Timing(self.now, self.now, 0.0)
            self.teleoperation.handle_master_pose(timing, Pose((0.0, 0.0, height), roll(angle)))
            if gripper is not None:
                self.teleoperation.handle_gripper(timing, gripper)
            self.teleoperation.advance(self.now)
            if self.control and (command := self.control.step(self.now)):
                self.commands.append(command)
        return self

    def get_height(self):
        return self.teleoperation.offset.position[2]


@pytest.mark.parametrize(
    "glitch",
    [[0.04, 0.02], [0.029], [0.03, 0.015], [0.007, 0.014, 0.021, 0.028], [-0.007 * i for i in range(1, 9)]],
    ids=["two-step return", "single sample", "accepted midpoint", "ramp then step", "past the depth limit"],
)
def test_master_glitch_leaves_no_net_motion(glitch):
    session = Session().send_samples([0.0] * 5 + glitch + [0.0] * 60)
    assert session.get_height() == pytest.approx(0.005, abs=1e-9)


@given(st.lists(st.floats(-0.06, 0.06), max_size=12), st.floats(-0.02, 0.3))
def test_glitch_during_hand_motion_leaves_only_the_hand_motion(glitch, speed):
    errors = [0.0] * 5 + glitch + [0.0] * 20
    heights = [speed * 0.01 * index + error for index, error in enumerate(errors)]
    session = Session().send_samples(heights + heights[-1:] * 50)
    assert session.get_height() == pytest.approx(0.005 + 0.2 * heights[-1], abs=1e-8)


def test_lasting_master_step_is_dropped_and_later_motion_is_followed():
    session = Session().send_samples([0.0] * 5 + [-0.029] * 40)
    assert session.get_height() == 0.005
    session.send_samples([-0.029 + 0.001 * index for index in range(11)] + [-0.019] * 50)
    assert session.get_height() == pytest.approx(0.007)


def test_wrist_glitch_leaves_no_net_rotation():
    session = Session().send_samples([0.0] * 5)
    for angle in (0.8, 0.4, 0.2):
        session.send_samples([0.0], angle)
    session.send_samples([0.0] * 40)
    assert compute_rotation_angle(session.teleoperation.orientation, IDENTITY) < 1e-9


def test_sustained_motion_past_the_depth_limit_does_not_delay_the_return():
    session = Session().send_samples([-0.001 * index for index in range(101)] + [-0.1] * 40)
    assert session.get_height() == pytest.approx(-0.001)
    session.send_samples([-0.1 + 0.001 * index for index in range(11)] + [-0.09] * 50)
    assert session.get_height() == pytest.approx(0.001)


@pytest.mark.parametrize(("gripper", "jaw"), [(60, 80), (30, 40), (0, 0), (-15, -20), (75, 80), (-60, -40)])
def test_gripper_range_maps_onto_jaw_range_in_degrees(gripper, jaw):
    session = Session().send_samples([0.0] * 200, gripper=math.radians(gripper))
    assert math.degrees(session.teleoperation.jaw) == pytest.approx(jaw, abs=0.01)


def test_jaw_catches_up_slowly_with_a_gripper_that_closed_during_the_clutch():
    session = Session(jaw=0.8).send_samples([0.0] * 5, gripper=0.6)
    teleoperation = session.teleoperation
    assert teleoperation.is_jaw_following
    teleoperation.clutched = True
    session.send_samples([0.0] * 5, gripper=0.0)
    teleoperation.clutched = False
    session.send_samples([0.0] * 50, gripper=0.0)
    assert teleoperation.jaw == pytest.approx(0.4, abs=0.01)
    assert not teleoperation.is_jaw_following


def create_controlled_session(**settings):
    session = Session(**settings)
    session.control = MasterControl(session.teleoperation)
    return session


def test_master_is_ignored_and_not_freed_until_aligned_and_pinched():
    session = create_controlled_session().send_samples([0.001 * index for index in range(30)], 0.2, 0.5)
    assert session.get_height() == 0.005
    session.send_samples([0.029] * 30, 0.2, gripper=0.9)
    assert {command.move_goal for command in session.commands} == {Pose((0.0, 0.0, 0.0), IDENTITY)}
    session.send_samples([0.029] * 30, 0.05, gripper=0.9)
    assert session.commands[-1] == MasterCommand(free=True)
    assert session.teleoperation.orientation == IDENTITY
    session.teleoperation.active = False
    session.commands.clear()
    assert session.send_samples([0.029] * 30).commands == [MasterCommand(hold=True)]


@pytest.mark.parametrize("align", [True, False])
def test_master_with_no_hand_on_it_is_never_freed(align):
    session = create_controlled_session(align=align).send_samples([0.0] * 100, gripper=0.5)
    assert not any(command.free for command in session.commands)
