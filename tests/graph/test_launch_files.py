"""Runs wherever launch_ros is installed and the workspace is built and sourced."""

import os
import re
import shutil
import signal
import subprocess

import pytest
from support.processes import select_running, wait_until

from stillheart.bags import Bag
from stillheart.graph.isolation import IsolatedDomain
from stillheart.ros import topics

pytest.importorskip("launch_ros", reason="needs launch_ros, from a ROS 2 installation")
if not shutil.which("ros2"):
    pytest.skip("needs the ros2 command", allow_module_level=True)

# A lab's own launch file: its parameter and namespace, our file, and then its driver.
PARENT = """
from launch import LaunchDescription
from launch.actions import ExecuteProcess, IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace, SetParameter
from stillheart.graph.isolation import LAUNCH_DIRECTORY

def generate_launch_description():
    driver = ["sh", "-c", "echo driver domain $ROS_DOMAIN_ID; exec sleep 120"]
    return LaunchDescription([
        SetParameter("lab_setting", 1),
        PushRosNamespace("lab"),
        IncludeLaunchDescription(str(LAUNCH_DIRECTORY / {file!r}), launch_arguments={arguments!r}.items()),
        ExecuteProcess(cmd=driver, name="driver", output="screen"),
    ])
"""


class Launch:
    """`ros2 launch`, with a loopback domain as the environment's."""

    def __init__(self, log_path, words):
        self.domain, self._log_path = IsolatedDomain(), log_path
        with log_path.open("w") as log:
            environment = os.environ | self.domain.get_environment() | {"PYTHONUNBUFFERED": "1"}
            self.process = subprocess.Popen(
                ["ros2", "launch", "-n", *words], stdout=log, stderr=log, env=environment
            )

    def read_log(self):
        return self._log_path.read_text()

    def wait_for_log(self, pattern):
        def search_log():
            has_exited = self.process.poll() is not None
            match = re.search(pattern, self.read_log())
            assert match or not has_exited, self.read_log()
            return match

        return wait_until(search_log, pattern, 60)

    def find_pids(self):
        return {
            name: int(pid)
            for name, pid in re.findall(r"\[(\w+)-\d+\]: process started with pid \[(\d+)", self.read_log())
        }

    def interrupt(self):
        self.process.send_signal(signal.SIGINT)
        self.process.wait(30)


@pytest.fixture
def start_launch(tmp_path):
    launches = []

    def start_process(*words):
        launches.append(Launch(tmp_path / "launch.log", words))
        return launches[-1]

    yield start_process
    for launch in launches:
        launch.interrupt()
        launch.domain.close()


def write_parent(tmp_path, file, **arguments):
    path = tmp_path / "parent.launch.py"
    path.write_text(PARENT.format(file=file, arguments=arguments))
    return str(path)


def test_two_arms_engage_and_ctrl_c_stops_both(start_launch, tmp_path):
    launch = start_launch("stillheart", "sim.launch.py", "arm:=PSM1,PSM2", f"record:={tmp_path / 'bag'}")
    launch.wait_for_log(r"\[dvrk_bridge\]: engaged")
    launch.wait_for_log(r"\[dvrk_bridge_PSM2\]: engaged")
    launch.interrupt()
    assert launch.read_log().count("stopped: shutdown") == 2
    for topic in (topics.STATE, "/stillheart/PSM2/state"):
        assert "engaged" in {entry.message.state for entry in Bag(tmp_path / "bag").messages([topic])}


def test_included_simulation_is_namespaced_and_a_dead_bridge_leaves_the_parent_running(
    start_launch, tmp_path
):
    launch = start_launch(
        write_parent(tmp_path, "sim.launch.py", gestures="false", record=str(tmp_path / "bag"))
    )
    assert launch.wait_for_log(r"driver domain (\d+)")[1] == str(launch.domain.number)
    launch.wait_for_log(r"\[lab.dvrk_bridge\]: engaged")
    pids = launch.find_pids()
    driver_pid = pids.pop("driver")
    os.kill(pids["dvrk_bridge"], signal.SIGKILL)
    wait_until(lambda: not select_running(pids.values()), "our nodes to exit")
    assert select_running([driver_pid]) and launch.process.poll() is None
    bag = Bag(tmp_path / "bag")
    assert any(entry.message.data for entry in bag.messages([topics.WATCHDOG]))
    heights = [entry.message.pose.position.z for entry in bag.messages(["/PSM1/measured_cp"])]
    assert heights[-1] > max(heights[:-60]) + 0.003


def test_included_hardware_graph_stops_without_the_parent(start_launch, tmp_path):
    launch = start_launch(write_parent(tmp_path, "dvrk.launch.py", controler="pd"))
    launch.wait_for_log("ignores 'controler'; did you mean 'controller'")
    launch.wait_for_log(r"driver domain")
    launch.wait_for_log(r"\[lab.dvrk_bridge\]: waiting")
    pids = launch.find_pids()
    driver_pid = pids.pop("driver")
    os.kill(pids["compensation_controller"], signal.SIGKILL)
    wait_until(lambda: not select_running(pids.values()), "our nodes to exit")
    assert select_running([driver_pid]) and launch.process.poll() is None


@pytest.mark.parametrize(
    ("argument", "message"),
    [("mode:=force", "force mode is refused"), ("controler:=pd", "did you mean 'controller'")],
)
def test_invalid_argument_is_refused_before_any_process_starts(start_launch, argument, message):
    launch = start_launch("stillheart", "dvrk.launch.py", argument)
    launch.process.wait(60)
    assert message in launch.read_log() and "process started" not in launch.read_log()
