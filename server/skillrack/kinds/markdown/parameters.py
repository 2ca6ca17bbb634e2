"""The parameters of a SKILL.md skill's tool. They grow with its grant."""

from skillrack.schema.prepare import prepare_parameters

_PATH = {"type": "string", "minLength": 1, "maxLength": 1000}
_TO_READ = {
    "file": {**_PATH, "description": "A bundled file to read. Leave everything out to get the instructions."},
}
_TO_RUN_SCRIPTS = {
    "file": {
        **_PATH,
        "description": "A bundled file to read, or the path of a file or picture that a call made. Leave everything "
        "out to get the instructions.",
    },
    "script": {**_PATH, "description": "A bundled script to run, such as scripts/convert.py."},
    "args": {
        "type": "array",
        "items": {"type": "string", "maxLength": 100_000},
        "maxItems": 1000,
        "description": "The script's arguments, one word each. No shell reads them.",
    },
    "stdin": {"type": "string", "description": "Text for its standard input."},
}
_TO_RUN_COMMANDS = {
    "command": {"type": "string", "minLength": 1, "maxLength": 100_000, "description": "A shell command line to run."},
    "write": {
        "type": "array",
        "items": {
            "type": "object",
            "properties": {"path": _PATH, "text": {"type": "string"}},
            "required": ["path", "text"],
        },
        "maxItems": 100,
        "description": "Files to write, before any command or script.",
    },
}

READ_PARAMETERS = prepare_parameters({"properties": _TO_READ}, warnings=[])
SCRIPT_PARAMETERS = prepare_parameters({"properties": _TO_RUN_SCRIPTS}, warnings=[])
SHELL_PARAMETERS = prepare_parameters({"properties": _TO_RUN_SCRIPTS | _TO_RUN_COMMANDS}, warnings=[])
