"""The servers that are compared. Each offers the same tools, which add two numbers."""

import compileall
import os
import subprocess
import sys
from pathlib import Path

from rig import write_files, write_rack

TOOL = '''\
from fastmcp.tools import tool

@tool
def {name}(a: int, b: int) -> int:
    """Add two whole numbers."""
    return a + b
'''
FASTMCP = """\
import sys
from pathlib import Path
from fastmcp import FastMCP
from fastmcp.server.providers import FileSystemProvider

mcp = FastMCP("bench", providers=[FileSystemProvider(Path(__file__).parent / "tools", reload=False)])
if __name__ == "__main__":
    http = {"transport": "http", "port": int(sys.argv[-1]), "log_level": "error"} if sys.argv[1:] else {}
    mcp.run(show_banner=False, **http)
"""
# It reads skillrack's files with libyaml. It checks nothing, logs nothing, and adds in its own process.
FLOOR = """\
import sys, anyio, yaml, mcp_types as types
from pathlib import Path
from mcp.server.lowlevel.server import Server
from mcp.server.stdio import stdio_server

tools, sources = [], []
for folder in Path(__file__).with_name("skills").iterdir():
    manifest = yaml.load((folder / "skill.yaml").read_bytes(), yaml.CSafeLoader)
    tools.append(types.Tool(name=folder.name, description=manifest["description"], input_schema=manifest["parameters"]))
    sources.append((folder / "handler.py").read_bytes())

async def list_tools(ctx, params):
    return types.ListToolsResult(tools=tools)

async def call_tool(ctx, params):
    return types.CallToolResult(content=[types.TextContent(text=str(params.arguments["a"] + params.arguments["b"]))])

async def main():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

server = Server("floor", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda name: None)
if sys.argv[1:]:
    import uvicorn
    uvicorn.run(server.streamable_http_app(), port=int(sys.argv[-1]), log_level="error")
else:
    anyio.run(main)
"""


def install_fastmcp(folder: Path) -> str:
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    python = str(folder / ("Scripts" if os.name == "nt" else "bin") / "python")
    subprocess.run([python, "-m", "pip", "install", "-q", "fastmcp>=4.2,<4.3"], check=True)
    return python


def write_servers(folder: Path, count: int, fastmcp: str) -> dict[str, list[str]]:
    """Commands for stdio. With `--transport http --port N` added, each serves HTTP."""
    tools = {f"fast/tools/add_{number}.py": TOOL.format(name=f"add_{number}") for number in range(count)}
    write_files(folder, {"fast/serve.py": FASTMCP, "floor.py": FLOOR, **tools})
    # FastMCP gets the bytecode that its first launch would leave.
    compileall.compile_dir(folder / "fast", quiet=1)
    return {
        "skillrack": write_rack(folder, count),
        "FastMCP": [fastmcp, str(folder / "fast/serve.py")],
        "SDK floor": [sys.executable, str(folder / "floor.py")],
    }
