"""Flags of the commands that join a running graph. Nothing slow is imported, so that `release` is prompt."""

from typing import Annotated

from cyclopts import Parameter

BridgeArmFlag = Annotated[
    tuple[str, ...], Parameter(help="the arms (default: every bridge's)", show_default=False)
]
NamespaceFlag = Annotated[str, Parameter(help="the ROS namespace that the graph was launched in")]
RehearseFlag = Annotated[
    bool, Parameter(help="join the running `stillheart run --rehearse`, not the real system")
]
