"""examples/shop, as one user runs it and as a team does."""

import shutil
import subprocess
import sys

import pytest

import services
from asking import Person
from harness import PROJECT, eventually, free_port, posix_only
from ledger import ending_of
from skillrack.platforms.support import support
from tokens import request_as, signed_in


@pytest.fixture
def shop(home):
    """A copy whose back end runs on a free port, and a function that stops that and gives what it has printed."""
    shop = shutil.copytree(PROJECT / "examples/shop", home.path / "shop", ignore=shutil.ignore_patterns("secrets"))
    port = str(free_port())
    for file in (*shop.rglob("*.py"), *shop.rglob("*.yaml"), *shop.glob("*.toml")):
        file.write_bytes(file.read_bytes().replace(b"8765", port.encode()))
        if file.suffix == ".toml" and sys.platform == "linux" and not support().gaps:
            home.write(file, 'sandbox = "require"\n' + file.read_text())
    with subprocess.Popen([sys.executable, shop / "backend.py"], stdout=subprocess.PIPE, text=True) as backend:
        assert "open" in backend.stdout.readline()

        def stop_and_read():
            backend.kill()
            return backend.stdout.read().splitlines()

        yield shop, stop_and_read
        backend.kill()


async def test_one_user(home, shop):
    shop, _ = shop
    async with home.connect(flags=["--config", str(shop / "skillrack.toml")]) as session:
        assert (await session.data("stock_level", sku_id="S-1"))["in_stock"] == 14
        assert (await session.data("order_status", order_id="A-1001"))["state"] == "delivered"
        refund = await session.data("refund_request", order_id="A-1001", reason="漏水")
        assert await session.data("refund_progress", refund_id=refund["refund_id"]) == refund
        again = await session.call("refund_request", order_id="A-1001", reason="漏水")
        assert (again["data"], again["repeated"]) == (refund, True)
        assert "unpaid" in (await session.error("refund_request", order_id="A-1003", reason="x"))["message"]

        unpaid = await session.data("after_sales", order_id="A-1003", reason="x")
        paid = await session.data("after_sales", order_id="A-1002", reason="x")
        assert (unpaid["refund"], paid["refund"]["refund_id"]) == (None, "R-1002")

        handler = shop / "skills/orders/order_status/handler.py"
        code = handler.read_text()
        home.write(handler, code.replace("/orders/", "/refunds/"))
        assert "does not open" in (await session.error("order_status", order_id="A-1001"))["message"]
        home.write(handler, code.replace("SHOP_READ_TOKEN", "SHOP_REFUND_TOKEN"))
        assert (await session.error("order_status", order_id="A-1001"))["code"] == "permission_denied"


@posix_only
async def test_a_team_on_two_replicas_of_which_one_dies_while_finance_is_asked(home, shop):
    shop, stop_and_read = shop
    config = shop / "team.toml"
    home.write(config, config.read_text() + "\n[limits]\nwait = 1\n")
    flags = ("--config", str(config))
    token = {name: (shop / f"secrets/sign-in-{name}").read_text() for name in ("ada", "bo", "finance")}
    large = {"order_id": "A-1004", "reason": "碎了"}
    person = Person()
    person.will({"confirm": True})

    with services.postgres() as database, services.redis() as redis:
        home.env |= {"SHOP_DATABASE_URL": database.url, "SHOP_REDIS_URL": redis.url}
        async with home.http("http", *flags) as (_, url):
            route = url.removesuffix("/mcp") + "/approvals"

            async def seen_by(name):
                return (await request_as(token[name], "GET", route)).json()

            async with (
                home.http("http", *flags, command=home.command) as (doomed, doomed_url),
                signed_in(doomed_url, token["ada"], elicitation_callback=person) as ada,
            ):
                call_id = (await ada.call("after_sales", **large))["call_id"]

                async def waits_for_finance():
                    return (await ada.call("get_result", call_id=call_id)).get("waiting_for")

                await eventually(waits_for_finance)
                doomed.kill()

            async with (
                signed_in(url, token["ada"], elicitation_callback=person) as ada,
                signed_in(url, token["bo"]) as bo,
                signed_in(url, token["finance"]) as finance,
            ):
                await eventually(lambda: "Going on with" in home.stderr)
                again = await ada.call("after_sales", **large)
                assert (again["call_id"], again["waiting_for"]) == (call_id, "approval")
                small = await bo.call("after_sales", order_id="A-1002", reason="late")
                small = await ending_of(bo, small["call_id"]) if small["status"] == "running" else small
                assert small["data"]["kind"] == "cancellation"
                assert (await bo.error("get_result", call_id=call_id))["code"] == "invalid_arguments"
                assert await finance.names() == ["cancel_call", "get_result", "order_status"]
                assert await seen_by("ada") == await seen_by("bo") == []
                [asked] = await seen_by("finance")
                assert (asked["principal"], asked["arguments"]) == ("ada", {**large, "amount": 420})

                yes = {"decision": "approve"}
                assert (await request_as(token["ada"], "POST", f"{route}/{call_id}", json=yes)).status_code == 403
                assert (await request_as(token["finance"], "POST", f"{route}/{call_id}", json=yes)).status_code == 200
                result = (await ending_of(ada, call_id))["data"]
                assert (result["kind"], result["refund"]["amount"]) == ("return", 420)
                assert (await bo.error("refund_request", **large, amount=1))["code"] == "conflict"

        refunds = home.cli_json("log", *flags, "--principal", "ada", "--skill", "refund_request", "--status", "ok")
    assert [row["approved_by"] for row in refunds] == ["finance"]
    assert len(person.asked) == 1
    assert stop_and_read() == [
        "Paid 18.0 for A-1002, by bo",
        "Told the customer of A-1002",
        "Paid 420.0 for A-1004, by ada",
        "Told the customer of A-1004",
    ]
