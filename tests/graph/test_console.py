"""The console in headless Chromium, against a simulated graph of real processes."""

import contextlib
import signal
import time

import numpy as np
import pytest
from playwright.sync_api import expect
from stillheart_msgs.msg import BridgeState, TrackerStatus
from support.browser import LAPTOP, launch_browser
from support.commands import read_until
from support.processes import wait_for_exit

from stillheart.bags import Bag
from stillheart.console.live import MAX_COMMAND_AGE
from stillheart.graph.console_address import AddressFile
from stillheart.graph.plans import plan_simulation
from stillheart.ros import topics
from stillheart_core.simulation.endoscope.model import EndoscopeModel

expect.set_options(timeout=30_000)

# Records how long after its last frame the page was marked as stale.
STALE_DELAY_SCRIPT = """
addEventListener("frame-rendered", () => (window.frameTime = performance.now()));
new MutationObserver(() => {
  if (document.body.classList.contains("stale")) window.staleDelay = performance.now() - window.frameTime;
}).observe(document, { subtree: true, attributeFilter: ["class"] });
"""


@pytest.fixture
def address_file():
    with contextlib.closing(AddressFile()) as file:
        yield file


@pytest.fixture
def page():
    # Software WebGL would compete with the graph for the CPU. The tests of recordings cover the 3-D view.
    with launch_browser("--disable-3d-apis") as browser:
        page, errors = browser.new_page(viewport=LAPTOP), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert not errors


def plan_nodes(tracker, optional_nodes, **options):
    sensor = {"motion": "sinusoids"}
    options |= {
        "scripted_operator": {"engage": False},
        "target_tracker": sensor,
        "simulated_endoscope": sensor,
    }
    return {
        node.name: node for node in plan_simulation([], options, tracker, optional_nodes).describe_nodes()
    }


def engage_arm(page):
    """Click Engage until it succeeds: it is refused while the tissue is momentarily out of reach."""
    deadline = time.monotonic() + 30
    while page.locator("#state").text_content() != "Engaged":
        assert time.monotonic() < deadline, page.locator("#checks").text_content()
        page.locator("#engage-buttons button").evaluate("(button) => button.click()")
        page.wait_for_timeout(200)


def test_operator_selects_engages_injects_a_fault_and_releases(rig, page, address_file):
    statuses = rig.watch_topic(TrackerStatus, topics.TRACKER_STATUS)
    nodes = plan_nodes("stereo", ["console"], stereo_tracker={"pixel": []})
    rig.processes.start(nodes.pop("console"), environment=address_file.environment)
    page.goto(rig.wait_until(address_file.read_url, "the console's address"))
    state, checks = page.locator("#state"), page.locator("#checks")
    expect(state).to_have_text("No bridge")
    for node in nodes.values():
        rig.processes.start(node)
    expect(state).to_have_text("Not ready")
    expect(checks).to_contain_text("✕ Target lost")
    expect(checks).to_contain_text("Fix: check the tracker")
    page.get_by_role("button", name="Engage").click()
    expect(page.locator("#reply")).to_contain_text("Engage failed: ")

    video = page.locator("#raw.selectable canvas")
    camera, box = EndoscopeModel(), video.bounding_box()
    scale = min(box["width"] / camera.width, box["height"] / camera.height)
    x, y = scale * np.subtract(camera.look_at_pixel, camera.principal_point)
    video.click(position={"x": box["width"] / 2 + x, "y": box["height"] / 2 + y})
    expect(page.locator("#raw .note")).to_contain_text("Tracking")
    first_pixel = rig.wait_until(lambda: [m.pixel for _, m in statuses if m.status == "tracking"], "a pixel")[
        0
    ]
    assert first_pixel == pytest.approx(camera.look_at_pixel, abs=12)

    engage_arm(page)
    video.press("Enter")
    expect(page.locator("#reply")).to_contain_text("release the arm before selecting")
    page.get_by_role("button", name="Block view").click()
    expect(state).to_have_text("Stopped")
    expect(checks).to_contain_text("Stop reason: target")

    page.get_by_role("button", name="Clear fault").click()
    engage_arm(page)
    page.keyboard.press("Escape")
    expect(state).to_have_text("Released")


def test_stalled_or_killed_console_leaves_the_arm_alone_and_the_page_recovers(
    rig, page, address_file, start_stillheart
):
    states = rig.watch_topic(BridgeState, topics.STATE)
    for node in plan_nodes("pose", []).values():
        rig.processes.start(node)
    environment = rig.domain.get_environment() | address_file.environment
    console = start_stillheart("console", **environment)
    page.add_init_script(STALE_DELAY_SCRIPT)
    page.goto(rig.wait_until(address_file.read_url, "the console's address"))
    state = page.locator("#state")
    expect(state).to_have_text("Ready")
    # An attached console assumes hardware, and this tracker has no video.
    expect(page.locator("#simulation")).to_be_hidden()
    expect(page.locator("#videos")).to_be_hidden()
    assert rig.node.count_publishers(topics.INJECT_FAULT) == 0

    # An Engage that waits in the socket of a stalled console must not move the arm later.
    console.send_signal(signal.SIGSTOP)
    page.locator("#engage-buttons button").evaluate("(button) => button.onclick()")
    expect(state).to_have_text("No data")
    assert page.evaluate("staleDelay") < 1000
    page.wait_for_function("age => performance.now() - frameTime > 1000 * age", arg=MAX_COMMAND_AGE + 0.1)
    console.send_signal(signal.SIGCONT)
    expect(page.locator("#reply")).to_contain_text("older than")
    assert "engaging" not in {message.state for _, message in states}

    engage_arm(page)
    engaged_index = len(states)
    console.kill()
    expect(page.locator("#reason")).to_contain_text("Disconnected")
    page.keyboard.press("Escape")
    expect(page.locator("#reply")).to_contain_text("Release failed")
    start_stillheart("console", **environment)
    expect(state).to_have_text("Engaged")
    assert {message.state for _, message in states[engaged_index:]} == {"engaged"}
    page.get_by_role("button", name="Release").click()
    expect(state).to_have_text("Released")


def test_demo_restarts_with_the_controller_that_the_page_selects(page, start_stillheart, tmp_path):
    demo = start_stillheart("demo", "--motion", "heart", "--no-gestures", "--out", tmp_path)
    page.goto(read_until(demo, "Console: ").split()[-1])
    expect(page.locator("#state")).to_have_text("Engaged")
    page.get_by_label("Controller").select_option("pd")
    read_until(demo, "Controller: pd")
    for _ in range(3):
        read_until(demo, " engaged ")
    expect(page.locator("#run")).to_contain_text("controller: pd")
    # The error of `pd` on this heart also raises the alarm.
    expect(page.locator("#state")).to_contain_text("Engaged")
    demo.send_signal(signal.SIGINT)
    wait_for_exit(demo)
    controllers = [Bag(directory / "bag").run["controller"] for directory in (tmp_path, tmp_path / "2")]
    assert controllers == ["predictive", "pd"]
    assert (tmp_path / "report.html").exists() and (tmp_path / "2/report.html").exists()
