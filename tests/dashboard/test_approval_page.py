"""The operator decides in the dashboard."""

from playwright.async_api import expect

from browsing import dashboard, in_browser, look_over, open_tab
from ledger import GRANTS, acting_skill, effects, ending_of

MARKUP = "<img src=x onerror=alert(1)><b>退款</b>"


def write_rack(home):
    home.config(grants=GRANTS, limits={"wait": 0}, approvals={"act": {}})
    acting_skill(home)


@in_browser
async def test_the_page_shows_arguments_as_text_and_takes_a_yes_and_a_no(home, page):
    write_rack(home)
    async with home.connect() as session:
        approved = (await session.call("act", what="a", then=MARKUP + "\u202e"))["call_id"]
        denied = (await session.call("act", what="b"))["call_id"]
        with dashboard(home, "--no-open") as (_, url, _):
            await page.goto(url + "#approvals")
            await expect(page.locator("main")).to_contain_text(f"skillrack approve {approved}")
            await expect(page.get_by_role("button")).to_have_count(0)

        with dashboard(home, "--no-open", "--approve") as (_, url, _):
            await page.goto(url)
            await open_tab(page, "Approvals")
            first, second = (page.locator("section", has_text=call_id) for call_id in (approved, denied))
            await expect(first.locator("pre")).to_contain_text(MARKUP + "\\u202e")
            await look_over(page)
            await second.get_by_label("Reason").fill("太多了")
            place = await second.bounding_box()
            await first.get_by_role("button", name="Approve").click()
            await expect(first).to_contain_text("You have approved it.")
            assert (await ending_of(session, approved))["data"] == "did a"
            assert (await second.bounding_box())["y"] > place["y"] - 30  # It has not slid under the pointer.
            await second.get_by_role("button", name="Deny").click()
            assert "太多了" in (await ending_of(session, denied))["error"]["message"]
            await page.reload()
            await expect(page.locator("main")).to_contain_text("No call waits")
    assert effects(home) == ["a"]


async def test_no_other_site_can_decide_and_no_dashboard_without_the_flag(home):
    write_rack(home)
    yes = '{"decision": "approve"}'
    async with home.connect() as session:
        route = "api/approvals/" + (await session.call("act", what="a"))["call_id"]
        for flags, status in (([], 405), (["--approve"], 200)):
            with dashboard(home, "--no-open", *flags) as (_, url, client):
                origin = "/".join(url.split("/")[:3])
                own = {"Origin": origin, "Content-Type": "application/json"}
                others = [{"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}, {"Content-Type": "text/plain"}]
                for headers in [{**own, **other} for other in others] + [{"Content-Type": "application/json"}]:
                    assert client.post(route, content=yes, headers=headers).status_code in (403, 405)
                assert client.post(f"{origin}/wrong/{route}", content=yes, headers=own).status_code == 403
                assert client.get(route).status_code in (404, 405)
                assert len(home.cli_json("approvals")) == 1
                assert client.post(route, content=yes, headers=own).status_code == status
