"""`stillheart engage`."""

from stillheart.cli.client_flags import BridgeArmFlag, NamespaceFlag, RehearseFlag
from stillheart.graph.bridge_services import call_bridges
from stillheart.ros import topics


def run_command(
    *, arm: BridgeArmFlag = (), namespace: NamespaceFlag = "/", rehearse: RehearseFlag = False
) -> None:
    for line in call_bridges(topics.ENGAGE, arm, namespace, is_rehearsal=rehearse):
        print(line)
