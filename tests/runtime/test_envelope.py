"""Handlers that wrap their own result in `{status, data}`."""

from harness import params

RETURN = "def run(value): return value"


async def test_an_envelope_is_opened_for_clients_callers_and_the_log(home):
    home.skill("wrapped", RETURN, envelope=True, parameters=params(value={}))
    home.skill("typed", RETURN, envelope=True, parameters=params(value={}), returns={"type": "integer"})
    home.skill("plain", RETURN, parameters=params(value={}))
    calls_wrapped = "def run(ctx): return ctx.call('wrapped', {'value': {'status': 'error', 'message': 'No.'}})"
    home.skill("caller", calls_wrapped, permissions={"calls": ["wrapped"]})
    async with home.connect() as session:
        assert await session.data("wrapped", value={"status": "ok", "data": [1], "next": 2}) == [1]
        assert await session.data("wrapped", value={"status": "Success", "count": 2}) == {"count": 2}
        assert await session.data("typed", value={"status": "ok", "data": 1}) == 1
        assert (await session.error("typed", value={"status": "ok", "data": "a"}))["code"] == "invalid_output"

        failure = {"status": "error", "message": "库存不足", "left": 2}
        result = await session.client.call_tool("wrapped", {"value": failure})
        assert result.is_error
        assert result.structured_content["error"]["message"] == '库存不足 {"left":2}'
        assert await session.data("plain", value=failure) == failure
        error = await session.error("wrapped", value={"status": "failed", "code": "busy", "fields": ["value"]})
        assert (error["code"], error["fields"]) == ("busy", ["value"])
        assert "No." in (await session.error("caller"))["message"]

        for no_envelope in ({"status": "shipped"}, {"data": 1}, "ok", None):
            assert (await session.error("wrapped", value=no_envelope))["code"] == "invalid_output"
    assert "The envelope's next is left out" in home.stderr
    assert "库存不足" in home.cli("log", "--status", "error", "--json").stdout


def test_a_decorated_function_can_return_a_model_as_its_envelope(home):
    code = """
        from pydantic import BaseModel
        from skillrack import skill

        class Reply(BaseModel):
            status: str
            data: int | None = None
            message: str | None = None

        @skill(description="x", envelope=True)
        def half(n: int) -> Reply:
            return Reply(status="error", message="It is odd.") if n % 2 else Reply(status="ok", data=n // 2)
    """
    home.write("skills/numbers.skill.py", code)
    assert home.cli_json("call", "half", "--args", '{"n": 4}')["data"] == 2
    assert home.cli_json("call", "half", "--args", '{"n": 3}', status=1)["error"]["message"] == "It is odd."


HINTED = {
    "literal": "def run():\n    return {'status': 'error', 'message': 'No.'}",
    "variable": "def run():\n    reply = dict(status='FAILED')\n    return reply",
    "helper": "def fail():\n    return {'status': 'error'}\nasync def run():\n    return fail()",
}


def test_check_hints_at_a_returned_error_status(home):
    for name, code in HINTED.items():
        home.skill(name, code)
    home.skill("declared", HINTED["literal"], envelope=True)
    home.skill("data", "def run():\n    return {'status': 'shipped', 'jobs': [{'status': 'error'}]}")
    findings = [each for each in home.cli_json("check")["findings"] if each["rule"] == "returned-error"]
    assert {each["skill"]: each["line"] for each in findings} == dict.fromkeys(HINTED, 2)
    assert "envelope: true" in findings[0]["fix"]
