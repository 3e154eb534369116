"""`stillheart console BAG` in headless Chromium."""

import contextlib
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import console_run as run
from support.browser import LAPTOP, launch_browser

from stillheart.console.playback import BagSource
from stillheart.console.server import ConsoleServer
from stillheart.graph.console_address import Address

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    directory = tmp_path_factory.mktemp("console") / "bag"
    return run.write_console_bag(directory, run.build_console_run(), {"motion": run.MARKUP})


def seek_to(page, time):
    page.get_by_role("slider").fill(f"{time:g}")
    page.wait_for_function("time => Math.abs(window.renderedTime - time) < 1e-6", arg=time)


def open_page(browser, url):
    page = browser.new_page(viewport=LAPTOP)
    page.add_init_script("addEventListener('frame-rendered', (event) => (renderedTime = event.detail.time))")
    errors, requested_urls = [], []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: requested_urls.append(request.url))
    page.goto(url)
    expect(page.get_by_role("slider")).to_be_visible()
    return page, errors, requested_urls


def test_scrubbing_shows_the_state_gesture_and_video_of_each_time(bag, start_stillheart):
    process = start_stillheart("console", bag)
    url = process.stdout.readline().removeprefix("Console: ").strip()
    with launch_browser("--disable-3d-apis") as browser:
        page, errors, requested_urls = open_page(browser, url)
        for time, state in ((5.6, "Stopped"), (0.48, "Ready"), (2.84, "Engaged")):
            seek_to(page, time)
            expect(page.locator("#state")).to_have_text(state)
        expect(page.locator("#gesture-name")).to_have_text("Position the needle")
        expect(page.locator(".readout b").first).to_have_text(f"{1000 * run.ERROR:.2f}")
        expect(page.locator("#raw .note")).to_have_text("Tracking · confidence 90%")
        grey_level = page.locator("#raw canvas").evaluate(
            "(c) => c.getContext('2d').getImageData(c.width / 2, c.height - 5, 1, 1).data[0]"
        )
        assert grey_level == pytest.approx(40 * 2.8, abs=2)
        expect(page.locator("#scene-warning")).to_contain_text("needs WebGL")
        expect(page.locator("#release")).to_be_hidden()
        expect(page.locator("#simulation")).to_be_hidden()

        page.get_by_role("button", name="Target lost").press("Enter")
        expect(page.locator("#reason")).to_contain_text(f"Target lost: {run.MARKUP}")
        for selector in ("#gesture-name", "#gestures", "#checks", "#run"):
            expect(page.locator(selector)).to_contain_text(run.MARKUP)
        assert page.locator("img").count() == 0

        page.get_by_role("slider").press("Space")
        expect(page.locator("#clock")).to_have_text("6.0 / 6.0 s")
        assert not errors
        assert all(each.startswith(url.partition("?")[0]) for each in requested_urls)


def test_tool_stands_still_in_the_view_that_is_locked_to_the_tissue(bag):
    with (
        contextlib.closing(BagSource(bag)) as source,
        contextlib.closing(ConsoleServer(source, Address.create(0))) as server,
        launch_browser() as browser,
    ):
        page, errors, _ = open_page(browser, server.address.url)

        def locate_shaft_band(time):
            seek_to(page, time)
            page.locator(f"#viewport[data-time='{time:g}']").wait_for()
            image = Image.open(io.BytesIO(page.locator("#viewport").screenshot())).convert("RGB")
            red, green, blue = np.moveaxis(np.asarray(image, int), 2, 0)
            return np.argwhere((green > red + 50) & (green > blue + 5)).mean(axis=0)

        assert np.linalg.norm(locate_shaft_band(2.0) - locate_shaft_band(2.44)) > 10
        page.keyboard.press("l")
        expect(page.locator("#lock")).to_have_attribute("aria-pressed", "true")
        assert np.linalg.norm(locate_shaft_band(2.0) - locate_shaft_band(2.44)) < 10
        assert not errors
