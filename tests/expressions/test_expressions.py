"""`${...}` in a workflow. Its limits and its fuzzing are in `project/`."""

from harness import eventually, params
from workflows import echo, flow, write_echo_and_fail


async def test_expressions_keep_types_and_data_is_never_evaluated(home):
    write_echo_and_fail(home)
    output = {
        "kept": "${steps.first}",
        "text": "n=${input.value.n} ${steps.first.list} '${input.value.absent}' $${literal}",
        "picked": "${steps.first.list[?@ > `1`] | {all: @, brace: '}'}}",
        "sorted": "${sort_by(steps.first.list, &@) | not_null(@[5], @[1])}",
        "trap": "${steps.second}",
    }
    steps = echo("first", "${input.value}"), echo("second", "got ${steps.first.trap}")
    flow(home, "a", *steps, output=output, parameters=params(value="object"))
    flow(home, "last", echo("one", 1), echo("two-b", [True, "${steps.one}"]))
    value, seen = {"n": 1.5, "list": [1, 2], "trap": "${input}"}, []

    async def on_progress(*report):
        seen.append(report)

    async with home.connect() as session:
        assert await session.data("a", value=value) == {
            "kept": value,
            "text": "n=1.5 [1, 2] '' ${literal}",
            "picked": {"all": [2], "brace": "}"},
            "sorted": 2,
            "trap": "got ${input}",
        }
        assert (await session.error("a", value=value, other=1))["fields"] == ["other"]
        result = await session.client.call_tool("last", {}, progress_callback=on_progress)
        assert result.structured_content["data"] == [True, 1]
        await eventually(lambda: seen == [(1, 2, "one done"), (2, 2, "two-b done")])
