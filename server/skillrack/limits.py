"""The fixed limits on sizes and counts. The adjustable ones are in the config, under [limits].

The string below a limit is its row in docs/reference.md, so run `python docs/generate.py` after changing one.
The last word of its name, such as BYTES, gives the unit that is shown there.
"""

KIB = 1024
MIB = 1024 * KIB

# Loading skills and the config

FOLDER_DEPTH = 6
"""Levels of folders from a skills root down to a skill."""
SCANNED_FOLDERS = 200_000
"""Folders in one scan."""
SKILL_FILES = 20_000
"""Files in a skill's folder."""
CODE_BYTES = 32 * MIB
"""A skill's Python source."""
DEPENDENCIES = 500
"""A skill's dependencies."""
MANIFEST_BYTES = 1 * MIB
"""A manifest or a `SKILL.md`."""
MANIFEST_DEPTH = 100
"""Levels of nesting in a manifest."""
MANIFEST_VALUES = 100_000
"""Values in a manifest, with YAML aliases written out. Each 100 characters that an alias repeats count as one."""
SCHEMA_DEPTH = 32
"""Levels of nesting in a schema, with `$ref` written out."""
SCHEMA_NODES = 5_000
"""Subschemas in a schema, with `$ref` written out."""
SCHEMA_PATTERNS = 256
"""Patterns in a schema."""
SCHEMA_COSTLY_PATTERNS = 16
"""Patterns in a schema that need backtracking."""
STEPS = 200
"""Steps in a workflow."""
SERVER_TOOLS = 2000
"""Tools that an MCP server lists, and pages of that list."""
CONFIG_BYTES = 4 * MIB
"""The config file."""

# Adding skills

SOURCE_BYTES = 512 * MIB
"""A repository or archive that `add` fetches, packed or unpacked."""
SOURCE_FILES = 100_000
"""Files in it."""
ADDED_SKILL_BYTES = 100 * MIB
"""One skill that `add` copies."""

# Making a call

REQUEST_BYTES = 16 * MIB  # Well above ARGUMENT_BYTES, because escaping can triple the size of text on the wire.
"""A request. A larger one gets JSON-RPC error -32600 or HTTP 413."""
STALLED_REQUEST_SECONDS = 30.0
"""The wait for an HTTP request (408). A body that keeps coming at 1 KiB/s gets longer."""
KEYS_RETRY_SECONDS = 10
"""The wait before an identity provider's keys are fetched again, after that has failed (503)."""
ARGUMENT_BYTES = 4 * MIB
"""Arguments as JSON, also once defaults are filled in (`too_large`)."""
ARGUMENT_VALUES = 250_000
"""Values in the arguments (`too_large`)."""
RESULT_BYTES = 8 * MIB
"""A result as JSON, with media in base64 (`too_large`)."""
SERVER_MESSAGE_BYTES = 32 * MIB  # A result can come twice, as text and as structured content, and escaped.
"""One message from an MCP server that is a skill (`too_large`)."""
VALUE_DEPTH = 64
"""Levels of nesting in arguments or a result (`too_large`)."""
VALIDATION_SECONDS = 2.0
"""A costly schema check (`too_large`)."""
SERVED_FILE_BYTES = 5 * MIB
"""A file that a `SKILL.md` skill's tool returns (`too_large`)."""
FOR_EACH_ITEMS = 10_000
"""Items for a `for_each` to filter (`too_large`)."""
SECRET_BYTES = 64 * KIB
"""A secret's file (`unavailable`)."""
MESSAGE_CHARS = 8_000
"""An error message. A longer one is cut."""
BACKLOG_BYTES = 16 * MIB
"""Output in memory that a stdio or SSE client has not read. More waits on disk, and no new request is started."""
HELD_REQUESTS_BYTES = 32 * MIB
"""Requests that wait for such a client to catch up, each counted as 1 KiB more than its size. No more are read."""
STALLED_OUTPUT_SECONDS = 60.0
"""The wait for a client that reads nothing, over HTTP or with that many requests waiting. It is disconnected."""
LAST_OUTPUT_SECONDS = 5.0
"""The wait for a client that has closed stdin and reads nothing. The server then exits."""

# Workers

# One message from a worker: the largest result, and room for the members around it.
FRAME_BYTES = RESULT_BYTES + 64 * KIB

UNREAD_BYTES = 256 * MIB
"""Input that a worker has been sent and has not read (`crashed`)."""
CALLS_PER_SKILL = 256
"""Calls in flight to one skill (`busy`)."""
WAITING_CALLS = 1024
"""Calls waiting for a worker, over all skills (`busy`)."""
SPARE_WAITING_CALLS = 256
"""More waiting calls, kept for skills with none in flight, so that a flood of some does not shut out the rest."""
BACKGROUND_CALLS = 1024
"""Background calls in flight on one server (`busy`). One that can come to wait for approval counts too."""
BACKGROUND_CALLS_PER_PRINCIPAL = 768
"""Those of one named principal (`busy`)."""
DECISION_BYTES = 16 * 1024
"""A request that approves or denies a call."""
REASON_CHARS = 1000
"""The reason for such a decision."""
UNFETCHED_SECONDS = 3600.0
"""The time for which a result waits to be fetched under `[log] record = "hash"`."""

# The call log

RECORD_BYTES = 64 * KIB
"""Logged arguments, or a logged result. A larger one is left out of its row."""
LOG_BUFFER_BYTES = 128 * MIB
"""Rows waiting for the log, which is some 200,000 small calls. More are dropped and counted."""

# Searching

QUERY_CHARS = 4000
"""A search query. A longer one is cut, and `skillrack ask` refuses it."""
EXAMPLES = 200
"""Written examples indexed for a skill, and as many learned ones."""
CASES_BYTES = 32 * MIB
"""A file of routing cases or feedback."""
REPLY_BYTES = 1 * MIB
"""A model's reply to `skillrack ask`. Past this, the rules are used instead."""


def size(count: int) -> str:
    """Write a number of bytes for a message, such as "64 KiB" or "1.5 MiB"."""
    if count >= MIB:
        return f"{count / MIB:.3g} MiB"
    return f"{count / KIB:.4g} KiB"
