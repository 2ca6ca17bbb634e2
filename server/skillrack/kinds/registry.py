"""The kinds of skill that skillrack comes with."""

from skillrack.kinds.command.kind import CommandKind
from skillrack.kinds.decorated.kind import DecoratedKind
from skillrack.kinds.handler import HandlerKind
from skillrack.kinds.json_file import JsonFileKind
from skillrack.kinds.kind import Kind
from skillrack.kinds.markdown.kind import MarkdownKind
from skillrack.kinds.server.kind import ServerKind
from skillrack.kinds.workflow.kind import WorkflowKind


def built_in_kinds() -> dict[str, Kind]:
    """The kinds by name, in the order in which they are asked whether a folder or file is theirs."""
    kinds = [
        MarkdownKind(),
        WorkflowKind(),
        ServerKind(),
        CommandKind(),
        JsonFileKind(),
        # These take every skill folder and every file that is left, in that order. A new kind goes above them.
        HandlerKind(),
        DecoratedKind(),
    ]
    return {kind.name: kind for kind in kinds}
