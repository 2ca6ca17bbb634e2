"""FastMCP's BM25 search, for routing.py, which runs this with a Python that has FastMCP.

python routing_fastmcp.py serve|rank|time FILE
"""

import asyncio
import json
import sys
import time
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.server.transforms.search import BM25SearchTransform
from fastmcp.tools import Tool


async def rank(tools: list[Tool], queries: list[str]) -> list[list[str]]:
    search = BM25SearchTransform()
    return [[tool.name for tool in await search._search(tools, query)] for query in queries]


async def time_index(tools: list[Tool], queries: list[str]) -> list[float]:
    """Its index alone, in milliseconds: without the hash of the catalog that each search begins with."""
    search, times = BM25SearchTransform(), []
    await search._search(tools, "")
    for query in queries:
        began = time.perf_counter()
        search._index.query(query, 5)
        times.append((time.perf_counter() - began) * 1000)
    return times


def tool_of(row: dict) -> Tool:
    # It has no field for examples, so they go where its index will read them.
    description = " ".join([row["description"], *row.get("examples", [])])
    return Tool(name=row["name"], description=description, parameters=row["parameters"])


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[2]).read_text())
    tools = list(map(tool_of, job["tools"]))
    if sys.argv[1] == "serve":
        FastMCP("bench", tools=tools, transforms=[BM25SearchTransform()]).run(show_banner=False)
    else:
        print(json.dumps(asyncio.run({"rank": rank, "time": time_index}[sys.argv[1]](tools, job["queries"]))))
