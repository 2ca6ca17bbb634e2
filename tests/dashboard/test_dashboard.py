"""The dashboard, through the real command and real Chromium."""

import json
import re
import signal
import sys
import time

import psutil
from playwright.async_api import expect

from browsing import dashboard, hurry, in_browser, look_over, row
from harness import eventually, free_port, params, posix_only
from services import postgres
from skillrack.config.source import ConfigSource
from skillrack.store.database import Store

MARKUP = "<img src=x onerror=alert(1)><b>库存</b>"
BAD_LISTS = ("overview?sort=x", "skills?page=0", "calls?period=1", f"calls?skill={'a+' * 21}")
VIEWS = ("overview", "skills", "calls", "canaries")


@posix_only
async def test_only_the_token_holder_on_loopback_may_read_and_nothing_runs(home):
    ran = home.work / "ran"
    home.skill("eager", f"open({str(ran)!r}, 'w')\ndef run(): pass")
    home.write("skills/typed.skill.py", f"open({str(ran)!r}, 'w')")
    home.config(sandbox="off")
    browser = home.write("browser", f'#!/bin/sh\nprintf %s "$1" > "{home.path}/opened"')
    browser.chmod(0o700)
    home.env["BROWSER"], port = str(browser), free_port()
    with dashboard(home, "--port", str(port), command=home.command) as (process, url, client):
        token = re.fullmatch(rf"http://127\.0\.0\.1:{port}/([\w-]{{32}})/", url)[1]
        await eventually(lambda: (home.path / "opened").exists() and (home.path / "opened").read_text() == url)
        answers = []
        for path in ("", "main.js", "style.css", *(f"api/{view}" for view in VIEWS)):
            good = client.get(path)
            wrong = (token[:-1], token + "x", token.swapcase(), "令牌", "")
            refused = [client.get(url.replace(token, each) + path) for each in wrong]
            renamed = [client.get(path, headers={"Host": host}) for host in ("a.test", f"127.0.0.1.a.test:{port}")]
            writes = [client.request(method, path) for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS")]
            answers += (these := [good, *refused, *renamed, *writes])
            assert [each.status_code for each in these] == [200, *[403] * 5, *[421] * 2, *[405] * 5]
        for answer in answers:
            assert answer.headers["content-security-policy"].startswith("default-src 'none'; script-src 'self';")
            assert (answer.headers["referrer-policy"], answer.headers["cache-control"]) == ("no-referrer", "no-store")
            assert not {"set-cookie", "access-control-allow-origin"} & answer.headers.keys()
            assert token not in answer.text
        assert client.get("", headers={"Host": "localhost:9"}).status_code == 200
        assert client.get("%2e%2e/app.py").status_code == 404
        for query in (
            "overview?period=soon",
            "calls?status=x",
            "calls?skill=%00",
            "call?id=%25",
            "call",
            "call?id=0",
            *BAD_LISTS,
        ):
            answer = client.get(f"api/{query}")
            assert (answer.status_code, bool(answer.json()["error"])) == (400, True)
        states = {each["name"]: each["status"] for each in client.get("api/skills").json()["skills"]["rows"]}
        assert states == {"eager": "ready", "typed": "unread"}
        listening = [each.laddr for each in psutil.Process(process.pid).net_connections() if each.status == "LISTEN"]
        assert listening == [("127.0.0.1", port)]
        assert "Choose another with --port" in home.cli("dashboard", "--no-open", "--port", port, status=1).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    assert not ran.exists()
    assert not home.state.exists()


@in_browser
async def test_page_follows_skills_calls_and_a_canary_beside_a_stdio_server(home, page):
    echo = {"name": "echo", "description": MARKUP + "w" * 300, "parameters": params(text="string")}
    home.skill("echo", "def run(text): return {'said': text, 'big': 2**63 + 1}", version="1.0.0", **echo)
    home.skill("fails", "def run(text): raise ValueError(text)", parameters=params(text="string"))
    home.skill("reader", permissions={"read": "${workspace}", "network": "shop.test:443"})
    home.skill("off", enabled=False)
    home.skill("typo", timeout=MARKUP)
    steps = [
        {"id": "first", "skill": "echo", "with": {"text": MARKUP}},
        {"id": "second", "skill": "fails", "with": {"text": "${steps.first.said}"}, "on_error": "continue"},
    ]
    home.write("skills/flow/skill.json", json.dumps({"description": "Two steps.", "steps": steps}))
    home.config(grants={"reader": {"read": "${workspace}"}})
    with dashboard(home, "--no-open", command=home.command) as (process, url, _):
        await page.goto(url)
        view = page.locator("#view")
        await expect(view).to_contain_text("No calls are recorded yet")
        async with home.connect() as session:
            await session.data("flow")
            await session.error("echo", text=[])
            await session.error("run_skill", name=MARKUP)
            await expect(page.locator(".tiles dd").first).to_have_text("5")
            await expect(view).to_contain_text(f"Unknown names: {MARKUP} (1)")
            await expect(row(page, "echo").locator("td")).to_contain_text(["echo", "1.0.0", "2", "1", "50.0%", "100%"])
            await look_over(page)
            await page.get_by_label("Period").select_option("Last 5 minutes")
            await expect(page.locator(".chart h2").first).to_have_text("Calls per 5 seconds")
            for mark in ("rect.main", "rect.bad", "rect.warn", "circle.other"):
                await expect(page.locator(f".chart {mark}").first).to_be_visible()
            await page.get_by_role("img", name="Errors").press("Home")
            await expect(page.locator(".readout").nth(1)).to_contain_text("failed 0 · rejected 0")

            await page.get_by_role("link", name="Skills").press("Enter")
            await expect(page.locator("h1")).to_be_focused()
            states = page.locator("tbody td:nth-child(2)")
            await expect(states).to_have_text(["broken", "needs grant", "disabled", "ready", "ready", "ready"])
            await expect(page.locator(".notices")).to_contain_text(f'got "{MARKUP}"')
            await expect(row(page, "echo").first).to_contain_text(MARKUP)
            asked = row(page, "reader").locator("li")
            await expect(asked).to_have_text(["not granted network shop.test:443", "granted read ${workspace}"])
            await look_over(page)
            await page.get_by_role("link", name="reader").focus()
            home.skill("typo")
            home.config(grants={"reader": {"read": "${workspace}", "network": "shop.test:443"}})
            await hurry(page)
            await expect(states).to_have_text(["disabled", *["ready"] * 5])
            await expect(page.get_by_role("link", name="reader")).to_be_focused()
            await page.get_by_label("Find").fill("库存")
            await expect(page.locator("tbody .lead > a")).to_have_text(["echo"])

            await page.get_by_role("link", name="Calls", exact=True).click()
            await expect(page.locator("tbody tr")).to_have_count(5)
            await look_over(page)
            await page.get_by_label("Status").select_option("error")
            await expect(page.locator("tbody .lead > a")).to_have_text([MARKUP, "echo", "fails"])
            await page.get_by_role("link", name="fails").press("Enter")
            await expect(page.locator(".waterfall .name")).to_contain_text(["flow", "first: echo", "second: fails"])
            for region in ("Arguments", "Error", "Traceback"):
                await expect(page.get_by_role("region", name=region)).to_contain_text(MARKUP)
            await look_over(page)
            boxes = "spans => spans.map(span => span.getBoundingClientRect()).map(box => [box.left, box.right])"
            whole, first, second = await page.locator(".waterfall .span").evaluate_all(boxes)
            # A bar is at least 2 px wide.
            assert whole[0] <= first[0] < first[1] <= second[0] + 2 < second[1] + 2 <= whole[1] + 5
            await page.get_by_role("link", name="first: echo").press("Enter")
            await expect(page.get_by_role("region", name="Result")).to_contain_text(str(2**63 + 1))

            await page.get_by_role("link", name="Canaries").click()
            await expect(view).to_contain_text("There are no rollouts")
            home.skill("next", "def run(text): raise ValueError(text)", version="2.0.0", **echo)
            home.config(rollout={"echo": {"stable": "1.0.0", "canary": "2.0.0", "percent": 100, "min_calls": 6}})
            await hurry(page)
            await expect(view.locator("h2")).to_have_text("echo running")
            await expect(row(page, "Share now").locator("td")).to_have_text(["0%", "100%"])

            async def is_stable_again():
                return (await session.call("echo", text="x"))["status"] == "ok"

            await eventually(is_stable_again)
            await hurry(page)
            await expect(view.locator("h2")).to_have_text("echo rolled back")
            await expect(view.locator(".reason")).to_contain_text(re.compile(r"it failed (\d+) of \1 calls"))
            await expect(row(page, "Success").locator("td")).to_have_text(["100%", "0.0%"])
            await expect(row(page, "Share now").locator("td")).to_have_text(["100%", "0%"])
            await look_over(page)
        home.write(home.config_file, "state = ")
        await hurry(page)
        await expect(page.get_by_role("alert")).to_contain_text("The last good config is in use")
        assert page.complaints == []
        assert {(method, address[: len(url)]) for method, address in page.asked} == {("GET", url)}

        home.config()
        for file in home.state.glob("calls.sqlite*"):
            file.unlink()
        home.write("state/calls.sqlite", "not a database" * 100)
        await hurry(page)
        await expect(page.get_by_role("alert")).to_contain_text("cannot be read")
        process.terminate()
        assert process.wait() == 0 or sys.platform == "win32"
        await hurry(page)
        await expect(page.get_by_role("alert")).to_contain_text("The dashboard does not answer")


def check_figures_and_paging(home, client):
    assert client.get("api/overview?period=all").json()["is_empty"]
    # Late in one minute, where rounding would put them in the next. They start together, as paging must allow.
    minute = int(time.time()) // 60 * 60 - 600
    base = {"session_id": "s", "skill": "add", "version": "1", "arguments_hash": "", "payload": "none"}
    base |= {"started_at": minute + 50, "status": "ok", "error_code": None, "failure": None, "origin": None}
    changes = [
        *({"duration_ms": number} for number in range(1, 100)),
        {"duration_ms": 100, "status": "error", "error_code": "timeout", "failure": "execution"},
        {"duration_ms": 0, "status": "error", "error_code": "invalid_arguments", "failure": "arguments"},
        {"duration_ms": 9000, "origin": "replay"},
        {"duration_ms": 9000, "origin": "test"},
        {"duration_ms": 7, "started_at": minute - 3 * 86_400},
    ]
    store = Store(ConfigSource(str(home.path)).load())
    store.add([{**base, "call_id": f"{number:032x}", **each} for number, each in enumerate(changes)])
    store.close()
    hour, whole = (client.get(f"api/overview?period={period}").json() for period in ("1h", "all"))
    expected = {"at": minute, "calls": 101, "failed": 1, "rejected": 1, "p50_ms": 50, "p95_ms": 95}
    assert [point for point in hour["points"] if point["calls"]] == [expected]
    assert [point["calls"] for point in whole["points"] if point["calls"]] == [1, 101]
    assert whole["skills"]["rows"] == home.cli_json("stats")["skills"]
    pages = [client.get("api/calls").json()]
    while pages[-1]["has_older"]:
        pages.append(client.get("api/calls", params={"before": pages[-1]["calls"][-1]["call_id"]}).json())
    assert [int(call["call_id"], 16) for each in pages for call in each["calls"]] == [*range(102, -1, -1), 103]
    assert [call["origin"] for call in client.get("api/calls?kind=rehearsed").json()["calls"]] == ["test", "replay"]
    for query, count in {"skill=add&period=1h": 50, "skill=AD": 50, "skill=a_d": 0, "period=5m": 0}.items():
        assert len(client.get(f"api/calls?{query}").json()["calls"]) == count, query
    assert client.get(f"api/call?id={99:032x}").json()["call"]["error_code"] == "timeout"


def test_figures_from_sqlite_and_long_lists_of_skills(home):
    for number in range(205):
        home.skill(f"skill_{number}")
    home.skill("unimportable", "import missing_module\ndef run(): pass")
    with dashboard(home, "--no-open") as (_, _, client):
        check_figures_and_paging(home, client)
        every, found = (client.get(f"api/skills?find={text}").json()["skills"] for text in ("", "SKILL_99"))
        assert (len(every["rows"]), every["count"]) == (200, 206)
        assert [each["name"] for each in found["rows"]] == ["skill_99"]
        last_page = client.get("api/skills?page=9&sort=-name").json()["skills"]
        assert (last_page["page"], last_page["rows"][-1]["name"]) == (2, "skill_0")
        home.cli("call", "unimportable", status=1)
        after = client.get("api/skills").json()
        assert after["states"] == {"broken": 1, "ready": 205}
        assert "missing_module" in after["problems"]["rows"][0]["reason"]


@posix_only
def test_figures_from_postgres_and_its_absence(home):
    with postgres() as database:
        home.config(log={"url": database.url})
        with dashboard(home, "--no-open") as (_, _, client):
            check_figures_and_paging(home, client)
            database.stop()
            answers = {view: client.get(f"api/{view}") for view in VIEWS}
            assert [each.status_code for each in answers.values()] == [503, 200, 503, 503]
            assert answers["overview"].json()["error"].startswith("The call log in PostgreSQL cannot be read")
            assert "dummy-password" not in answers["overview"].text
