"""Calls a bundled skill on a real file, drops a new skill in, and calls that too, with no restart.

Run it with: python examples/hot_add.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import anyio
from mcp import Client, StdioServerParameters

MANIFEST = """\
description: Greet someone by name.
parameters:
  type: object
  properties:
    name: {type: string}
  required: [name]
"""
HANDLER = """\
def run(name: str) -> str:
    return f"Hello, {name}!"
"""


async def show_tools(client: Client) -> None:
    print("Tools:", ", ".join(tool.name for tool in (await client.list_tools()).tools))


async def show_call(client: Client, name: str, arguments: dict[str, str]) -> None:
    for block in (await client.call_tool(name, arguments)).content:
        print(block.text if block.type == "text" else block)


async def main(folder: Path) -> None:
    server = StdioServerParameters(command=sys.executable, args=["-m", "skillrack", "serve"], cwd=folder)
    async with Client(server) as client:
        await show_tools(client)
        await show_call(client, "csv_query", {"path": "sales.csv", "sql": "SELECT sum(units) AS units FROM data"})

        async with client.listen(tools_list_changed=True) as changes:
            skill = folder / "skills" / "greet"
            skill.mkdir()
            (skill / "handler.py").write_text(HANDLER)
            (skill / "skill.yaml").write_text(MANIFEST)
            await anext(aiter(changes))
        print("The server says that its tools have changed.")

        await show_tools(client)
        await show_call(client, "greet", {"name": "Ada"})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run([sys.executable, "-m", "skillrack", "init", scratch], check=True, stdout=subprocess.DEVNULL)
        anyio.run(main, Path(scratch))
