"""Serves tool schemas that others wrote, and calls them with their recorded arguments.

    python benchmarks/foreign_schemas.py FOLDER

Each subfolder has a tools.jsonl (name, description, parameters) and a dev.jsonl (expected, and perhaps arguments).
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import anyio
from mcp import Client, StdioServerParameters


def rows(file: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in file.read_text(encoding="utf-8").split("\n") if line]


async def measure(data: Path, scratch: Path) -> None:
    tools = rows(data / "tools.jsonl")
    for number, tool in enumerate(tools):
        folder = scratch / "skills" / str(number)
        folder.mkdir(parents=True)
        (folder / "skill.json").write_text(json.dumps(tool))
        (folder / "handler.py").write_text("def run(**arguments): return None")
    (scratch / "skillrack.toml").write_text('state = "state"')
    server = StdioServerParameters(command=sys.executable, args=["-m", "skillrack", "serve"], cwd=scratch)
    async with Client(server) as client:
        served = {tool.name for tool in (await client.list_tools()).tools} - {"find_skills", "run_skill"}
        calls = [row for row in rows(data / "dev.jsonl") if "arguments" in row]
        refusals = []
        for row in calls:
            result = await client.call_tool("run_skill", {"name": row["expected"][0], "arguments": row["arguments"]})
            if result.is_error:
                refusals.append(result.structured_content["error"]["message"].replace("\n", " "))
    print(f"{data.name}: {len(served)} of {len(tools)} load; {len(calls) - len(refusals)} of {len(calls)} calls pass")
    for refusal in refusals:
        print(f"  {refusal}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for tools_file in sorted(Path(sys.argv[1]).glob("*/tools.jsonl")):
        with tempfile.TemporaryDirectory() as temporary:
            anyio.run(measure, tools_file.parent, Path(temporary))
