"""The parameters of bag_player."""

from dataclasses import dataclass

from stillheart.ros import topics
from stillheart_core.settings import Settings, define_setting


@dataclass(frozen=True)
class NodeWaiterSettings(Settings):
    wait_for: tuple[str, ...] = define_setting(
        ("dvrk_bridge",), "nodes that must be running before time starts"
    )


@dataclass(frozen=True)
class PlayerSettings(NodeWaiterSettings):
    bag: str = define_setting("", "a ROS 2 bag with the graph's own topic names and types")
    master: str = define_setting(topics.MASTER, "the master arm's namespace")
    other_masters: tuple[str, ...] = define_setting((), "the other master arms' namespaces")
    rate: float = define_setting(1.0, "seconds of the bag for each real second", (0.1, 4.0))
    loop: bool = define_setting(False, "start again at the end")
