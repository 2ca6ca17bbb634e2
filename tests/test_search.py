from harness import params


async def test_find_skills_ranks_filters_and_follows_edits(home):
    home.skill("orders/order_status", description="Payment state of one order.", parameters=params(order_id="string"))
    home.skill("orders/refund", description="为订单申请退款。", avoid_when="Tracking a parcel.")
    home.skill("post/parcelTracking", description="Where a shipment is.")
    for name, priority in (("twin_x", 0), ("twin_y", 5)):
        home.skill(name, description="Weather forecast.", priority=priority)
    home.write(home.skills / "broken_one/skill.yaml", "description: [")
    async with home.connect() as session:

        async def found(query, **options):
            data = await session.data("find_skills", query=query, **options)
            return [skill["name"] for skill in data["skills"]], data["confident"]

        best = (await session.data("find_skills", query="has my order been paid", limit=1))["skills"]
        assert [skill["parameters"] for skill in best] == [(await session.tools())["order_status"].input_schema]
        assert await found("track parcels") == (["parcelTracking"], True)
        assert await found("我想申请退款") == (["refund"], True)
        assert await found("ＷＥＡＴＨＥＲ") == (["twin_y", "twin_x"], False)
        assert await found("weather", category="Orders") == ([], False)
        for syntax in ('"', "NEAR(q z) OR main:* ^-", "\0", "the"):
            assert await found(syntax) == ([], False)

        overview = await session.data("find_skills")
        assert overview["categories"] == {"orders": 2, "post": 1}
        assert [problem["skill"] for problem in overview["problems"]] == ["broken_one"]
        assert (await session.data("find_skills", query="broken one"))["problems"] == overview["problems"]

        home.skill("twin_y", description="Tide tables.")
        assert await found("weather") == (["twin_x"], True)
        assert await found("tides") == (["twin_y"], True)
