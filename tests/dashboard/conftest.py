import shutil

import psycopg
import pytest
import pytest_asyncio
from playwright.async_api import async_playwright, expect

from harness import needs
from services import postgres

FLAGS = "--no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    needs(chromium, "Chromium")
    expect.set_options(timeout=60_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        yield browser
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def page(browser):
    """A page of the one Chromium. A test that uses it needs the mark `in_browser`."""
    page = await browser.new_page()
    page.complaints, page.asked = [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: page.complaints.append(str(what)))
    page.on("request", lambda request: page.asked.append((request.method, request.url)))
    yield page
    await page.close()


@pytest.fixture(scope="module")
def postgres_url():
    with postgres() as server:
        yield server.url


@pytest.fixture(params=["sqlite", "postgres"])
def log(request):
    """The config's `[log]` table, for an empty database of each kind."""
    if request.param == "sqlite":
        return {}
    url = request.getfixturevalue("postgres_url")
    with psycopg.connect(url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return {"url": url}
