"""What an operator sees in each state of a rack, in Chromium, beside a running server."""

import asyncio
import re
import time

from playwright.async_api import expect

from agent_skills import guide, skill_md
from browsing import dashboard, hurry, in_browser, look_over, open_tab, row
from harness import eventually, free_port
from ledger import GRANTS, acting_skill, hold, release
from logs import add_calls
from workflows import flow

pytestmark = in_browser

HIDDEN = "---\nname: deploy\ndescription: Deploys.\ndisable-model-invocation: true\n---\nDo it.\n"
HANGS = "import time\ndef run(ctx):\n    ctx.progress(0)\n    time.sleep(600)"
NESTED_FAULT = """
    import json

    def run():
        try:
            json.loads("{")
        except ValueError as error:
            raise RuntimeError("\\n".join(map(str, range(100)))) from error
"""


def state_of(page, name):
    return page.locator("tbody tr", has=page.get_by_role("link", name=name, exact=True)).locator("td:nth-child(2)")


def names(page):
    return page.locator("tbody .lead > a")


async def expect_in_place(link, top):
    await expect(link).to_be_focused()
    assert abs((await link.bounding_box())["y"] - top) < 2


async def give_up_on(session, name):
    call = await session.begin(name)
    call.cancel()
    await asyncio.wait([call])


async def test_an_empty_rack_says_what_to_do_and_each_fault_shows_until_it_is_mended(home, page, log):
    home.config(log=log)
    view = page.locator("#view")
    with dashboard(home, "--no-open") as (_, url, client):
        await page.goto(url)
        for tab in ("Skills", "Calls", "Canaries", "Overview"):
            await open_tab(page, tab)
            await expect(view).to_contain_text(f"There are no skills in {home.skills}")
            await expect(view).to_contain_text(f"skillrack new NAME --config {home.config_file}")
        home.skill("echo")
        await hurry(page)
        await expect(view).to_contain_text("skillrack call echo")

        home.skill("typo", timeout="soon")
        home.skill("keyed", permissions={"secrets": ["KEY"]})
        home.skill("reader", permissions={"read": "${workspace}"})
        flow(home, "outer", {"skill": "reader"})
        guide(home, "scripted", skill_md("scripted"), {"go.py": "print(1)"})
        guide(home, "deploy", HIDDEN)
        guide(home, "crashes", skill_md("crashes"), {"go.py": "1 / 0"})
        canaries = {"unparsed": "def run(:", "stuck": HANGS, "raises": "def run(): 1 / 0"}
        for name, code in canaries.items():
            home.skill(f"{name}_1", name=name, version="1")
            home.skill(f"{name}_2", code, name=name, version="2")
        rollouts = {name: {"stable": "1", "canary": "2", "percent": 100, "min_calls": 6} for name in canaries}
        settings = {"log": log, "secrets": {"KEY": "file:key"}, "rollout": rollouts}
        home.config(grants={"keyed": {"secrets": ["KEY"]}, "crashes": {"scripts": True}}, **settings)

        def logged(query):
            return client.get(f"api/calls?{query}").json()["calls"]

        async with home.connect() as session:
            assert [(await session.call(name))["version"] for name in ("echo", "unparsed")] == ["0.0.0", "1"]
            await eventually(lambda: len(logged("")) == 2)
            await hurry(page)
            await expect(page.locator(".tiles dd").nth(2)).to_have_text("100%but 6 skills not ready")
            await expect(view.locator("> *").first).to_contain_text(re.compile('Needs attention 6.*got "soon"'))
            await look_over(page)

            for _ in range(3):
                await give_up_on(session, "stuck")
            for _ in range(6):
                await session.error("raises")
            await eventually(lambda: len(logged("status=cancelled")) == 3 and "is rolled back" in home.stderr)
            await open_tab(page, "Canaries")
            await expect(view.locator("h2")).to_have_text(["stuck hanging", "unparsed broken", "raises rolled back"])
            await expect(row(page, "Failed").locator("td")).to_have_text(["–", "3", "0", "–", "–", "6"])
            await expect(row(page, "Share now").locator("td")).to_have_text(["0%", "100%", *["100%", "0%"] * 2])
            await expect(view).to_contain_text("handler.py:1: SyntaxError")

            await open_tab(page, "Skills")
            expected = {
                "typo": ["broken"],
                "keyed": ["needs secret"],
                "outer": ["needs grant"],
                "scripted": ["needs grantcan be called"],
                "raises": ["rolled back", "readycanary 2 rolled back"],
            }
            for name, states in expected.items():
                await expect(state_of(page, name)).to_have_text(states)
            await expect(row(page, "keyed")).to_contain_text("Run: skillrack secret set KEY")
            await expect(row(page, "deploy")).to_contain_text("hidden from the model")
            await look_over(page)

            # No skill's files change, so only a fresh check can see this.
            home.write("key", "dummy-value")
            await hurry(page)
            await expect(state_of(page, "keyed")).to_have_text("ready")
            assert await session.data("keyed") == "ok"

            # The client gets a result from a script that fails, so its call has the status "ok".
            assert (await session.data("crashes", script="go.py"))["exit_code"] == 1
            await eventually(lambda: logged("skill=crashes"))
            await open_tab(page, "Overview")
            await page.locator(".attention").get_by_role("link", name="crashes").click()
            await expect(page.locator("[data-label=Outcome]")).to_have_text(["failed"])
            await names(page).click()
            await expect(page.locator(".own-line")).to_contain_text("go.py:1, in <module>: 1 / 0")
    assert page.complaints == []


async def test_the_failing_skill_among_300_comes_first_and_the_rest_can_be_found(home, page, log):
    home.config(log=log)
    for number in range(300):
        home.skill(f"skill_{number:03}")
    home.skill("zebra", NESTED_FAULT, title="Count the Stripes")
    home.skill("库存查询", title="Stock")
    filters = page.locator("#filters")
    two_hours_ago = time.time() - 7200
    busy = [{"skill": f"skill_{number:03}", "duration_ms": 10_000 + number} for number in range(300)]
    add_calls(home, *busy, *busy, {"skill": "zebra", "started_at": two_hours_ago})
    with dashboard(home, "--no-open") as (_, url, client):
        async with home.connect() as session:
            await session.error("zebra")
            stock = (await session.call("run_skill", name="库存查询"))["skill"]
            await eventually(lambda: client.get(f"api/calls?skill={stock}").json()["calls"])
            await page.goto(url)
            await expect(page.locator(".attention li")).to_have_text(
                "failing zebra Count the Stripes 0.0.0: of 2 calls, 1 failed."
            )
            await expect(names(page).first).to_have_text("zebra")
            await expect(page.locator(".pages")).to_contain_text("1 to 200 of 302")

            slowest = page.locator("thead").get_by_role("link", name="p95")
            await slowest.press("Enter")
            await expect(names(page).first).to_have_text("skill_299")
            await expect(page.locator("th[aria-sort=descending]")).to_have_text("p95")
            await expect(slowest).to_be_focused()
            await page.locator(".pages").get_by_role("link", name="Next").click()
            await expect(names(page).first).to_have_text("skill_099")
            await expect(names(page).first).to_be_in_viewport()

            for text, found in {
                "STRIPES count": ["zebra"],
                "库存": [stock],
                "ｚｅｂ": ["zebra"],
                "%": [],
                "ll_29": [f"skill_{number}" for number in range(299, 289, -1)],
            }.items():
                await filters.get_by_label("Skill").fill(text)
                await expect(names(page)).to_have_text(found)
            await filters.get_by_label("Skill").fill("")
            await filters.get_by_label("Period").select_option("Last hour")
            await expect(page).to_have_url(re.compile(r"\?period=1h&sort=-p95_ms$"))

            await open_tab(page, "Skills")
            await filters.get_by_label("Find").fill("stripes")
            await page.get_by_role("link", name="zebra").click()
            await expect(filters.get_by_label("Period")).to_have_value("1h")
            await row(page, "zebra").locator("[data-label=Calls] a").click()
            await expect(page.locator("h1")).to_have_text("Calls")
            await expect(names(page)).to_have_text(["zebra"])  # Not the call of two hours ago.
            await names(page).click()
            await expect(page.locator(".own-line")).to_contain_text("handler.py:7, in run: raise RuntimeError(")
            await expect(page.locator("mark")).to_contain_text(["line 5", 'json.loads("{")', "line 7", "raise"])
            await expect(page.locator("mark")).to_have_count(4)
            await open_tab(page, "Overview")
            await expect(filters.get_by_label("Period")).to_have_value("1h")
    assert page.complaints == []


async def test_the_page_keeps_the_readers_place_and_says_when_it_is_not_live(home, page, log):
    home.config(log=log)
    home.skill("echo")
    home.skill("fails", NESTED_FAULT)
    add_calls(home, *({"skill": f"old_{number}", "started_at": time.time() - number} for number in range(40)))
    status, alert = page.get_by_role("status"), page.get_by_role("alert")
    port = str(free_port())
    await page.set_viewport_size({"width": 1000, "height": 500})
    async with home.connect() as session:
        with dashboard(home, "--no-open", "--port", port) as (_, url, client):

            async def call_and_refresh(name):
                before = len(client.get("api/calls").json()["calls"])
                await session.call(name)
                await eventually(lambda: len(client.get("api/calls").json()["calls"]) > before)
                async with page.expect_response("**/api/**"):
                    await hurry(page)

            await page.goto(f"{url}#calls")
            reading = page.get_by_role("link", name="old_30")
            await reading.focus()
            top = (await reading.bounding_box())["y"]
            await call_and_refresh("fails")
            await expect(names(page)).to_have_count(41)
            await expect_in_place(reading, top)
            await page.reload()
            await expect_in_place(reading, top)
            await reading.press("Enter")
            await expect(page.locator(".waterfall")).to_be_visible()
            await page.go_back()
            await expect_in_place(reading, top)

            await reading.select_text()
            await expect(status).to_contain_text("Paused while text is selected")
            await expect(status).to_be_in_viewport()
            await call_and_refresh("echo")
            await expect(names(page)).to_have_count(41)
            await page.evaluate("getSelection().removeAllRanges()")
            await expect(names(page)).to_have_count(42)
            await expect(status).to_be_hidden()

            await page.get_by_role("link", name="fails").click()
            traceback = page.get_by_role("region", name="Traceback")
            await traceback.evaluate("node => { node.focus(); node.scrollTop = 300; }")
            home.skill("fails", NESTED_FAULT, title="Retitled")
            await hurry(page)
            await expect(page.locator(".waterfall")).to_contain_text("Retitled")
            await expect(traceback).to_be_focused()
            await expect(traceback).to_have_js_property("scrollTop", 300)

            await page.get_by_label("Live").uncheck()
            await page.reload()
            await expect(traceback).to_have_js_property("scrollTop", 300)
            await expect(status).to_have_text(re.compile(r"Paused · as of \d\d:\d\d:\d\d"))
            assert page.complaints == []

        await hurry(page)
        await expect(alert).to_contain_text("The dashboard does not answer")
        with dashboard(home, "--no-open", "--port", port):
            await hurry(page)
            await expect(alert).to_contain_text(re.compile("has been restarted.*What is shown is from"))
            await expect(alert).to_be_in_viewport()
            await expect(status).to_contain_text("Out of date")


async def test_running_and_interrupted_calls_are_shown_with_what_to_do(home, page):
    home.config(grants=GRANTS, limits={"wait": 0})
    acting_skill(home, "refund", once_per="what")
    acting_skill(home, "export", background=True)
    hold(home, "a")
    with dashboard(home, "--no-open") as (_, url, _):
        async with home.connect() as session:
            await session.error("refund", what="b", then="raise")
            await session.call("export", what="a")
            await page.goto(url)
            await open_tab(page, "Calls")
            await expect(row(page, "1 of 2: written")).to_contain_text("running")
            await expect(row(page, "skillrack resume")).to_contain_text("interrupted")
            await look_over(page)
            release(home)
            await expect(row(page, "1 of 2: written")).to_have_count(0)
