import shutil

import psycopg
import pytest
from playwright.async_api import async_playwright, expect

from harness import needs
from services import postgres

FLAGS = "--no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync"


@pytest.fixture
async def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    needs(chromium, "Chromium")
    expect.set_options(timeout=60_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=FLAGS.split())
        page = await browser.new_page()
        page.complaints, page.asked = [], []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: page.complaints.append(str(what)))
        page.on("request", lambda request: page.asked.append((request.method, request.url)))
        yield page
        await browser.close()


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
