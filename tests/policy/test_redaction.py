"""A secret is taken out of whatever leaves a skill, however it is encoded."""

import base64

from harness import params

TOKEN = 'dummy/"token"+0123456789'
ASKS = {"secrets": ["TOKEN"]}


async def test_a_secret_is_redacted_from_everything_that_leaves_the_skill(home):
    code = """
        import base64, json, urllib.parse
        from skillrack import File, SkillError
        def run(how, ctx):
            token = ctx.secret("TOKEN")
            print("printed", token)
            ctx.log.warning("logged %r", token)
            ctx.progress(1, 2, token)
            if how == "raise": raise ValueError(token)
            if how == "refuse": raise SkillError("x" * 7990 + token, fields=[token])
            if how == "file": return File(token.encode(), name=token)
            if how == "pass on": return ctx.call("reverse", {"text": token})
            basic = base64.b64encode(f"user:{token}".encode()).decode()
            return {token: [token, json.dumps(token), urllib.parse.quote(token), basic]}
    """
    home.env["TOKEN"] = TOKEN
    home.config(grants={"leak": ASKS})
    home.skill("leak", code, parameters=params(how="string"), permissions={**ASKS, "calls": ["reverse"]})
    home.skill("reverse", "def run(text): return text[::-1]", parameters=params(text="string"))
    seen = []

    async def on_progress(*report):
        seen.append(report)

    async with home.connect() as session:
        data = await session.data("leak", how="return")
        assert data == {"[redacted]": ["[redacted]", '"[redacted]"', "[redacted]", data["[redacted]"][3]]}
        assert "[redacted]" in data["[redacted]"][3]
        assert await session.data("leak", how="pass on") == "[redacted]"[::-1]
        for how in ("raise", "refuse", "file", TOKEN):
            seen.append(await session.client.call_tool("leak", {"how": how}, progress_callback=on_progress))
    stored = b"".join(file.read_bytes() for file in home.state.rglob("*") if file.is_file()).decode("latin-1")
    assert "printed [redacted]" in home.stderr
    for text in (str(seen), home.stderr, stored):
        assert "redacted" in text
        assert "dummy" not in text
        assert base64.b64encode(TOKEN.encode()).decode() not in text


async def test_any_encoders_spelling_is_redacted_and_a_common_word_only_in_its_holder(home):
    home.env |= {"TOKEN": "dummy/key+0123 界&more", "WORD": "postgres"}
    asks = {"secrets": ["TOKEN", "WORD"]}
    home.config(grants={"holder": asks})
    home.skill("holder", "def run(text): return text", parameters=params(text="string"), permissions=asks)
    home.skill("other", "def run(): return 'postgres'", returns={"enum": ["postgres"]})
    spellings = [r"dummy\/key\u002B0123 \u754C\u0026more", "dummy%2fkey+0123+%e7%95%8c%26more", "postgres"]
    async with home.connect() as session:
        for text in (*spellings, "dummy&#x2F;key+0123 界&amp;more"):
            assert await session.data("holder", text=f"<{text}>") == "<[redacted]>"
        assert await session.data("other") == "postgres"
