"""Skills whose own names no tool can have."""

import json
import re
import unicodedata

from catalogs import load


def json_skill(home, path, result):
    home.write(f"skills/{path}.json", json.dumps({"description": "查询。", "handler": "run"}))
    home.write(f"skills/{path}.py", f"def run(): return {result!r}")


async def test_every_kind_of_skill_loads_under_a_chinese_name_and_is_called_by_it(home):
    json_skill(home, "订单_库存/商品库存查询", "json")
    home.skill("包裹配送轨迹", "def run(): return 'folder'")
    home.skill("refund", "def run(): return 'named'", name="申请退款")
    decorated = "from skillrack import skill\n@skill(description='x')\ndef 查天气(): return 'function'"
    home.write("skills/天气.skill.py", decorated)
    results = {"商品库存查询": "json", "包裹配送轨迹": "folder", "申请退款": "named", "查天气": "function"}
    home.write("skills/退款流程/skill.yaml", "description: x\nsteps: [{id: a, skill: refund}]\noutput: ${steps.a}")
    results["退款流程"] = "named"
    async with home.connect() as session:
        names = {tool.title: name for name, tool in (await session.tools()).items() if tool.title in results}
        assert names.keys() == results.keys()
        assert names["申请退款"] == "refund"
        assert names["包裹配送轨迹"] == "skill-552587"  # Clients and grants keep it, so it must never change.
        for title, name in names.items():
            assert re.fullmatch("[A-Za-z0-9_-]+", name)
            assert await session.data(name) == results[title]
            envelope = await session.call("run_skill", name=title)
            assert (envelope["skill"], envelope["data"]) == (name, results[title])
        assert "Did you mean 包裹配送轨迹?" in (await session.error("run_skill", name="包裹配送轨道"))["message"]
    assert home.cli_json("call", "商品库存查询")["data"] == "json"
    assert home.cli_json("call", "查天气")["data"] == "function"


def test_a_title_that_two_skills_have_calls_neither(home):
    json_skill(home, "订单/查询", "orders")
    json_skill(home, "库存/查询", "stock")
    names = sorted(load(home).skills)
    assert {home.cli_json("call", name)["data"] for name in names} == {"orders", "stock"}
    error = home.cli_json("call", "查询", status=1)["error"]
    assert (error["code"], " and ".join(names) in error["message"]) == ("unknown_skill", True)
    assert " and ".join(names) in home.cli("grant", "查询", status=1).stderr


def test_a_broken_skill_does_not_pass_its_title_on_to_another(home):
    home.skill("订单/查询", timeout="soon")
    home.skill("other", title="查询")
    assert home.cli_json("call", "查询", status=1)["error"]["code"] == "unknown_skill"


def test_a_title_cannot_stand_in_for_a_name(home):
    home.skill("refund", enabled=False)
    home.skill("dropped_in", title="refund")
    assert home.cli_json("call", "refund", status=1)["error"]["code"] == "unknown_skill"


def test_the_name_is_the_same_however_the_disk_stores_accents(home):
    folder = home.skill(unicodedata.normalize("NFC", "café menu"))
    composed = list(load(home).skills)
    folder.rename(folder.with_name(unicodedata.normalize("NFD", folder.name)))
    assert list(load(home).skills) == composed
    assert home.cli_json("call", "Café Menu")["skill"] == composed[0]
