"""What is known of the MCP project's reference servers, which their entries do not say."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class WellKnown:
    hosts: tuple[str, ...] | None = ()
    """All the hosts that it needs. None if that depends on how it is used."""
    needs_folder: bool = False
    """Whether it works on folders, which the model or the client names if the entry does not."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables that it needs here, unless the entry sets them."""
    data_in_package: str | None = None
    """Without those variables, a pattern for the files that it keeps inside its own package."""
    note: str | None = None


WELL_KNOWN: Mapping[str, WellKnown] = {
    "mcp-server-time": WellKnown(),
    "mcp-server-git": WellKnown(needs_folder=True),
    "mcp-server-sqlite": WellKnown(),
    "mcp-server-fetch": WellKnown(hosts=None, note="It can fetch only from the hosts that it is granted."),
    "npm:@modelcontextprotocol/server-filesystem": WellKnown(needs_folder=True),
    "npm:@modelcontextprotocol/server-sequential-thinking": WellKnown(),
    "npm:@modelcontextprotocol/server-memory": WellKnown(
        env={"MEMORY_FILE_PATH": "${data_dir}/memory.jsonl"}, data_in_package="dist/memory.json*"
    ),
}
