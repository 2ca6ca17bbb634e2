"""Starts the dashboard, and looks at its pages."""

import subprocess
from contextlib import contextmanager

import httpx
import pytest
from playwright.async_api import expect

in_browser = pytest.mark.asyncio(loop_scope="module")
"""Runs a test in the event loop of its module's Chromium."""


@contextmanager
def dashboard(home, *flags, command=None):
    with home.stderr_file.open("a") as stderr:
        options = {"cwd": home.path, "env": home.env, "stdout": subprocess.PIPE, "stderr": stderr, "text": True}
        with subprocess.Popen([*(command or home.quick_command), "dashboard", *flags], **options) as process:
            try:
                url = process.stdout.readline().strip()
                with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                    yield process, url, client
            finally:
                process.terminate()
    assert "Exception in ASGI" not in home.stderr


def row(page, text):
    return page.locator("tbody tr", has_text=text)


async def look_over(page):
    """The markup made no element, and nothing sticks out at any width."""
    await expect(page.locator("#view:not([aria-busy])")).to_be_visible()
    assert await page.locator("main img, main b").count() == 0
    for width, scheme, background in ((375, "dark", "16, 19, 25"), (800, "light", "245, 246, 248")):
        await page.set_viewport_size({"width": width, "height": 800})
        await page.emulate_media(color_scheme=scheme)
        await expect(page.locator("body")).to_have_css("background-color", f"rgb({background})")
        assert await page.evaluate("document.documentElement.scrollWidth") <= width, page.url


async def open_tab(page, name):
    await page.locator("header").get_by_role("link", name=name).click()
    await expect(page.locator("h1")).to_have_text(name)


async def hurry(page):
    """Make the next refresh happen now, as coming back to the tab does."""
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
