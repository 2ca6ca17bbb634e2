"""The messages between the server and a worker, for both sides. Each is one line of JSON.

The server sends `Start`. The worker confines itself and says `Started`, then imports the skill and says `Ready`.
After that, each `Call` is a job with an `id`, which the worker ends with `Done` or `Failed`.
A worker that is computing holds further calls back with `Full` and `Room` (see `admission.py`).

The server checks all that a worker sends against these same definitions (see `workers/frames.py`). A dict inside
`Annotated` adds JSON Schema keywords to that check, and `NotRequired[Never]` forbids a member.
"""

from typing import Annotated, Any, Literal, Never, NotRequired, TypedDict

from skillrack.api.context import CallDetails
from skillrack.platforms.worker_side import Rules

# From the server


class Start(TypedDict):
    """The first message: how the worker must restrict itself, and the code to import."""

    rules: Rules | None
    """None if it runs with no sandbox."""
    max_memory: int | None
    process_ceiling: int | None
    """The kernel's limit to set on processes, if there is one. See `Launcher.process_ceiling`."""
    packages: str | None
    """The folder of the skill's dependencies."""
    folder: str
    """The skill's folder."""
    entry: str
    """The key, in `sources`, of the file to import."""
    function: str
    """The handler's name in that file. For a *.skill.py file, see `TYPED` and `DESCRIBE` in `typed.py`."""
    sources: dict[str, str]
    """By path below the folder. Each is the file's bytes, decoded as Latin-1 so that JSON can carry any byte."""
    debug: bool
    """Whether to print each refused access. See `debug.py`."""


class Call(TypedDict):
    """Run the handler."""

    type: Literal["call"]
    id: int
    details: CallDetails
    arguments: dict[str, Any]


class Cancel(TypedDict):
    """Stop a job, whose caller has gone or is out of time."""

    type: Literal["cancel"]
    id: int


class NestedOutcome(TypedDict):
    """How the `NestedCall` with this number ended."""

    type: Literal["nested_outcome"]
    number: int
    outcome: dict[str, Any]
    """An object with `data`, `parts` or `error`."""


class Resume(TypedDict):
    """The answer to `Full`. The calls that follow this are meant to be run."""

    type: Literal["resume"]


FromServer = Call | Cancel | NestedOutcome | Resume
"""Every message after `Start`."""

# From the worker, as it starts


class Started(TypedDict):
    """The worker has restricted itself. From here on, the skill's code may be running."""

    type: Literal["started"]


class CannotStart(TypedDict):
    """The worker could not restrict itself, and has run none of the skill's code."""

    type: Literal["cannot_start"]
    reason: str


class Ready(TypedDict):
    """The skill is imported."""

    type: Literal["ready"]


class ImportFailed(TypedDict):
    """The skill cannot be imported."""

    type: Literal["fault"]
    file: str
    line: int | None
    reason: str


# From the worker, about a job


class DataPart(TypedDict):
    """Plain data that stands beside media in a result."""

    kind: Literal["data"]
    data: Any


class MediaPart(TypedDict):
    """An image, a sound or a file in a result."""

    kind: Literal["image", "audio", "file"]
    data: str
    """In base64."""
    mime_type: str
    name: str


Part = DataPart | MediaPart


class DoneWithData(TypedDict):
    """The handler returned data."""

    type: Literal["done"]
    id: int
    data: Any
    parts: NotRequired[Never]
    error: NotRequired[Never]


class DoneWithParts(TypedDict):
    """The handler returned media."""

    type: Literal["done"]
    id: int
    parts: Annotated[list[Part], {"maxItems": 1000}]
    data: NotRequired[Never]
    error: NotRequired[Never]


Done = DoneWithData | DoneWithParts


class Error(TypedDict):
    """The arguments of a `SkillError`."""

    code: str
    message: str
    fields: NotRequired[list[str]]
    chain: NotRequired[list[str]]


class Failed(TypedDict):
    """The handler raised, or could not be run."""

    type: Literal["failed"]
    id: int
    error: Annotated[Error, {"additionalProperties": False}]
    retry: Any
    """True if the failure may pass, so that another attempt could succeed."""
    in_check: NotRequired[Any]
    """True if the skill's `check` refused the call, so that its handler never ran."""
    is_unexpected: NotRequired[Any]
    """True if the handler had begun, and raised something other than a `SkillError`."""
    detail: str
    """The traceback, for the log."""


class Progress(TypedDict):
    """The handler called `ctx.progress`."""

    type: Literal["progress"]
    id: int
    done: float
    total: float | None
    message: str | None


class NestedCall(TypedDict):
    """The handler called `ctx.call`."""

    type: Literal["nested_call"]
    id: int
    number: int
    """Chosen by the worker, to match the `NestedOutcome` with."""
    name: str
    arguments: dict[str, Any]


class Stopping(TypedDict):
    """The answer to `Cancel` for a sync handler. It names the thread, whose child processes the server then ends."""

    type: Literal["stopping"]
    id: int
    thread: int


# From the worker, about its load


class Full(TypedDict):
    """The worker has not begun the job with this id, and drops it and all later ones until it gets `Resume`."""

    type: Literal["full"]
    id: int
    is_computing: Any
    """True once the worker is sure that its calls compute, so that another worker would help."""


class Room(TypedDict):
    """After `Full`: the worker takes so many more calls or, with None, any number again."""

    type: Literal["room"]
    calls: int | None
    is_computing: Any


class WornOut(TypedDict):
    """The worker is short of memory, threads or descriptors, and must be replaced."""

    type: Literal["worn_out"]


FromWorker = (
    Started
    | CannotStart
    | Ready
    | ImportFailed
    | Done
    | Failed
    | Progress
    | NestedCall
    | Stopping
    | Full
    | Room
    | WornOut
)

# The data of `Done` when a worker has been asked to describe a *.skill.py file


class ParametersSchema(TypedDict):
    """A JSON Schema, as far as the server relies on its shape before reading it."""

    properties: NotRequired[dict[str, dict[str, Any]]]


class FunctionDescription(TypedDict):
    """One `@skill` function."""

    function: str
    line: int
    docstring: str
    options: dict[str, Any]
    fault: str
    """Why it cannot be a skill. Empty if it can."""
    parameters: ParametersSchema
    returns: dict[str, Any] | None


ModuleDescription = Annotated[list[FunctionDescription], {"maxItems": 1000}]
