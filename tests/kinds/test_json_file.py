"""One JSON file a skill."""

import json

from harness import eventually, is_gone, needs_sandbox, params


def described(home, file, code="def query(sku): return sku", **keys):
    home.write(f"skills/{file}.py", code)
    keys = {"description": "查询库存", "handler": "query", "parameters": params(sku="string"), **keys}
    return home.write(f"skills/{file}.json", json.dumps(keys, ensure_ascii=False, indent=1))


async def test_one_json_file_is_a_skill_and_other_json_is_ignored(home):
    described(home, "库存/stock", name="商品库存查询")
    described(home, "库存/price", name="price_of")
    home.write("skills/库存/package.json", '{"name": "x", "description": "A package."}')
    home.write("skills/库存/data.json", "[1, 2,")
    home.write("skills/库存/data.py", "")
    lonely = home.write("skills/库存/lonely.json", '{"description": "x",\n"handler": "run"}')
    async with home.connect() as session:
        assert await session.names() == ["price_of", "stock"]
        assert (await session.tools())["stock"].title == "商品库存查询"
        assert await session.data("stock", sku="S-1") == "S-1"
        overview = await session.data("find_skills")
        assert overview["categories"] == {"库存": 2}
        assert [(each["file"], each["line"]) for each in overview["problems"]] == [(str(lonely), 2)]
        home.write("skills/库存/stock.json", '{"descr')
        assert await session.data("stock", sku="S-2") == "S-2"
        assert len(await session.problems()) == 2


async def test_json_skills_in_one_folder_stay_apart(home):
    needs_sandbox()
    code = """
        import os, pathlib, shared
        def query(sku): return [os.getpid(), shared.N, (pathlib.Path(__file__).parent / sku).read_text()]
    """
    home.write("skills/shop/shared.py", "N = 1")
    home.write("skills/shop/table.txt", "table")
    described(home, "shop/a", code)
    described(home, "shop/b")
    async with home.connect() as session:
        pid, _, text = await session.data("a", sku="table.txt")
        assert text == "table"
        for name in ("b.py", "b.json"):
            assert (await session.error("a", sku=name))["code"] == "permission_denied"
        described(home, "shop/b", "def query(sku): return 'edited'")
        assert await session.data("b", sku="") == "edited"
        assert (await session.data("a", sku="table.txt"))[0] == pid
        home.write("skills/shop/shared.py", "N = 2")
        assert (await session.data("a", sku="table.txt"))[1] == 2
        await eventually(lambda: is_gone(pid))
