"""The simulated arm's services."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from crtk_msgs.msg import OperatingState
from crtk_msgs.srv import QueryForwardKinematics, QueryInverseKinematics, TriggerOperatingState
from rclpy.node import Node
from std_srvs.srv import Trigger

from stillheart.ros import topics
from stillheart.ros.conversions import read_pose, set_pose
from stillheart_core.arm import kinematics
from stillheart_core.arm.joints import clip_to_joint_limits
from stillheart_core.arm.simulated import SimulatedArm

CRTK_VERSION = "1.3.0"

type Handler = Callable[[Any, Any], Any]


def create_arm_services(node: Node, get_arm: Callable[[], SimulatedArm], state: OperatingState) -> None:
    """`get_arm()` returns the present arm, and `state` is the message that its node updates."""

    def handle_forward(request: Any, response: Any, local: bool = False) -> Any:
        response.result = len(request.jp) in (6, 7) and math.isfinite(sum(request.jp))
        if response.result:
            pose = kinematics.compute_forward_kinematics(request.jp)
            set_pose(response.cp, pose if local else get_arm().from_local(pose))
        else:
            response.message = "six finite joint positions are needed"
        return response

    def handle_inverse(request: Any, response: Any) -> Any:
        initial_joints = (
            request.jp if len(request.jp) > 3 and math.isfinite(request.jp[3]) else get_arm().setpoint_jp()
        )
        joints = kinematics.solve_inverse_kinematics(
            get_arm().to_local(read_pose(request.cp)), initial_joints[3]
        )
        response.result = joints is not None
        response.jp = clip_to_joint_limits(joints or [])
        response.message = "" if joints else "no handle_inverse kinematics for this goal"
        return response

    def create_trigger_handler(text: str) -> Handler:
        return lambda *_: Trigger.Response(success=True, message=text)

    services: list[tuple[str, Any, Handler]] = [
        ("forward_kinematics", QueryForwardKinematics, handle_forward),
        ("local/forward_kinematics", QueryForwardKinematics, partial(handle_forward, local=True)),
        ("inverse_kinematics", QueryInverseKinematics, handle_inverse),
        (
            "operating_state",
            TriggerOperatingState,
            lambda *_: TriggerOperatingState.Response(operating_state=state),
        ),
        ("crtk_version", Trigger, create_trigger_handler(CRTK_VERSION)),
        (topics.HANDSHAKE, Trigger, create_trigger_handler("stillheart dvrk_sim")),
    ]
    for name, service_type, handler in services:
        node.create_service(service_type, f"{get_arm().settings.arm}/{name}", handler)
