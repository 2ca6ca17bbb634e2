"""Seeded fuzzing of the parsers that are ours, and what it has found. FUZZ_SCALE and FUZZ_SEED make a longer run."""

import asyncio
import json
import os
from collections import Counter
from contextlib import contextmanager
from random import Random

import jmespath
import pytest
import yaml
from jmespath.functions import Functions

from harness import eventually
from skillrack import jsontext
from skillrack.api.errors import SkillError
from skillrack.calls.outcome import clean_error, success
from skillrack.expressions import template
from skillrack.kinds.markdown.kind import MarkdownKind
from skillrack.policy.redact import IssuedSecrets
from skillrack.problems import BadValue, ProblemError
from skillrack.skills.code import Code
from skillrack.skills.disk import Listings
from skillrack.skills.document import parse_yaml
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import Candidate
from skillrack.workers.background import Background
from skillrack.workers.frames import parse_frame
from skillrack.workers.job import Job
from skillrack.workers.nursery import Nursery
from skillrack.workers.program import Program
from skillrack.workers.result import result_of
from skillrack.workers.worker import Worker

SCALE = int(os.environ.get("FUZZ_SCALE", "1"))
TEXTS = ["", "a", "b", "no", "1.10", "界", "a: b", "#", "*x", "'", '"', "\\", "\n", "}", "${a}", " ", "\x85", "---"]
SCALARS = [None, True, False, 0, 1, -1, 1.5, 2**64, *TEXTS]


@pytest.fixture
def random():
    return Random(os.environ.get("FUZZ_SEED", "1"))


@contextmanager
def case(given):
    """Add the generated input to the report of any failure."""
    try:
        yield
    except Exception as error:
        error.add_note(f"The input was {ascii(given)[:2000]}")
        raise


def any_value(random, scalars=SCALARS, depth=3):
    """Generate JSON data that is nested up to `depth` levels deep."""
    if not depth or (kind := random.random()) < 0.5:
        return random.choice(scalars)
    items = [any_value(random, scalars, depth - 1) for _ in range(random.randrange(4))]
    return items if kind < 0.75 else {random.choice(TEXTS): item for item in items}


def mangled(random, text, pieces):
    """Make up to five random edits, each of which may insert one of `pieces` and delete a few characters."""
    for _ in range(random.choice([0, 1, 1, 2, 5])):
        at = random.randint(0, len(text))
        text = text[:at] + random.choice([*pieces, text[:0]]) + text[at + random.choice([0, 0, 1, 4]) :]
    return text


# Worker frames

ODD = [*SCALARS, 0.0, 1e308, 10**400, -(10**400), "\ud800", "\0", "data", "image", "busy", "done"]
FRAMES = [
    {"type": "done", "id": 0, "data": 1},
    {"type": "done", "id": 0, "parts": [{"kind": "image", "data": "YQ==", "mime_type": "a/b", "name": "a"}]},
    {"type": "done", "id": 0, "parts": [{"kind": "data", "data": 1}]},
    {"type": "failed", "id": 0, "error": {"code": "busy", "message": "a", "fields": ["a"]}, "retry": 1, "detail": ""},
    {"type": "progress", "id": 0, "done": 1, "total": 2, "message": "a"},
    {"type": "stopping", "id": 0, "thread": 1},
    {"type": "full", "id": 0, "is_computing": True},
    {"type": "room", "calls": 1, "is_computing": True},
    {"type": "nested_call", "id": 0, "number": 1, "name": "a", "arguments": {}},
]
CONFINED = [{"type": "started"}, {"type": "worn_out"}, {"type": "cannot_start", "reason": "a"}]
STARTS = [{"type": "ready"}, {"type": "fault", "file": "a", "line": 1, "reason": "a"}]


def bent(random, value):
    if random.random() < 0.06:
        return any_value(random, ODD)
    if isinstance(value, list):
        return [bent(random, item) for item in value]
    if isinstance(value, dict):
        added = {random.choice(["error", "data", "parts", "chain"]): any_value(random, ODD)}
        kept = {key: bent(random, item) for key, item in value.items() if random.random() > 0.02}
        return kept | added if random.random() < 0.1 else kept
    return value


def use(frame):
    """What the server goes on to do with a frame that it has accepted."""
    redactor = IssuedSecrets().redactor("a")
    if frame["type"] == "done":
        assert "error" not in frame
        try:
            jsontext.encode(success("a", "1", result_of(frame), redactor).envelope(), max_depth=99)
        except SkillError as error:
            assert error.code in ("invalid_output", "too_large")
    elif frame["type"] == "failed":
        jsontext.encode(clean_error(SkillError(**frame["error"]), redactor).to_json())
    elif frame["type"] == "progress":
        jsontext.encode([float(frame["done"]), float(frame["total"] or 0)])


def test_a_line_is_a_usable_frame_or_is_refused(random):
    pieces = [b"[", b"{", b"}", b'"', b",", b"\xff", b"\0", b"NaN", b"1e999", b"9" * 5000, b"[" * 2000, b"\\ud800"]
    seen = Counter()
    for _ in range(10_000 * SCALE):
        line = json.dumps(bent(random, random.choice(FRAMES + CONFINED + STARTS)), separators=(",", ":")).encode()
        with case(line := mangled(random, line, pieces) if random.random() < 0.4 else line):
            try:
                frame = parse_frame(line)
            except ValueError:
                seen["refused"] += 1
            else:
                seen[frame["type"]] += 1
                use(frame)
    assert len(seen) == 13


async def test_frames_in_any_order_and_cut_anywhere_end_only_the_job_that_they_name(random, tmp_path):
    silent = Code(str(tmp_path), str(tmp_path), "a.py", "run", {"a.py": b"import time; time.sleep(999)"})
    nursery, endings = Nursery(), Counter()
    background = Background()
    async with background.running():
        for _ in range(20 * SCALE):
            worker = Worker(Program("a", silent, redact=str), nursery, background, lambda _: None)
            await eventually(lambda worker=worker: worker.process.tree)
            jobs = {}
            for step in range(300):
                if step % 3 == 0 and not worker.is_dead:
                    job = Job("{}")
                    jobs[worker.add(job)] = job
                if worker.jobs and random.random() < 0.02:
                    worker.remove(random.choice(list(worker.jobs)))
                frame = random.choice(STARTS if step == 3 or random.random() < 0.002 else FRAMES)
                line = json.dumps(bent(random, frame | {"id": random.randint(-1, len(jobs))})).encode() + b"\n"
                if is_frame(line) or random.random() < 0.005:  # The first line of nonsense ends the worker.
                    with case(line):
                        cut = random.randrange(len(line))
                        worker.process.pipes.pipe_data_received(1, line[:cut])
                        worker.process.pipes.pipe_data_received(1, line[cut:])
                        assert worker.is_dead or is_frame(line)
                await asyncio.sleep(0)
            worker.kill()
            await worker.closed.wait()
            for number, job in jobs.items():
                assert job.ending is not None or number not in worker.jobs
                assert not isinstance(job.ending, dict) or job.ending["id"] == number
                endings[type(job.ending).__name__] += 1
    nursery.close()
    assert endings["dict"] and endings["SkillError"]


def is_frame(line):
    try:
        return bool(parse_frame(line))
    except ValueError:
        return False


# YAML and front matter

YAML = [*TEXTS, *"[]{},:-?|>!%@`\t\0\r：", ": ", "- ", "\n  ", "&x ", "<<: ", "!!str ", "\n---\n", "...", "\ufeff"]
YAML += ['"\\ud800"', '"\\0"', "9" * 5000, "1e999", "<!--", "-->", "&x [a]", "<<: {a: [1]}\n", "<<: *x\n", "? "]
KEYS = ["name", "description", "Description", "version", "metadata", "when_to_use", "enabled", "permissions", "a"]


def any_yaml(random, data):
    style = {"default_flow_style": random.choice([False, False, None, True]), "allow_unicode": random.random() < 0.5}
    return yaml.dump(data, Dumper=yaml.CSafeDumper, **style)


def key_paths(value, key_path=()):
    """Yield the key path of a value and of everything inside it."""
    yield key_path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from key_paths(item, (*key_path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from key_paths(item, (*key_path, index))


def test_yaml_is_read_as_it_was_written_or_refused_with_a_line(random):
    refused = 0
    for _ in range(2000 * SCALE):
        shared = any_value(random)  # Written as an anchor and an alias.
        data = {"a": shared, "b": any_value(random), "c": [shared]}
        with case(text := any_yaml(random, data)):
            assert parse_yaml(text, "a").data == data
        with case(text := mangled(random, text.replace("id001", "x"), YAML)):
            try:
                document = parse_yaml(text, "a", ["b"])
            except ProblemError as error:
                assert error.problem.line >= 1
                refused += 1
            else:
                jsontext.encode(document.data, canonical=True)
                for key_path in key_paths(document.data):
                    line = document.line_of((*key_path, random.choice(["a", 0])))
                    assert (line or 1) <= len(text.splitlines()) + 1
    assert 0 < refused < 2000 * SCALE


def test_any_front_matter_gives_a_skill_or_a_problem(random, tmp_path):
    seen = Counter()
    for _ in range(1000 * SCALE):
        front = {key: any_value(random, depth=random.randrange(3)) for key in random.sample(KEYS, random.randrange(5))}
        text = mangled(random, f"---\n{any_yaml(random, front)}---\n{random.choice(['', '# A', 'Do it.'])}", YAML)
        (tmp_path / "SKILL.md").unlink(missing_ok=True)  # Truncating a file can force it to the disk.
        (tmp_path / "SKILL.md").write_bytes(text.encode())
        with case(text):
            try:
                skill = MarkdownKind().read(Candidate(str(tmp_path), Listings(None, ()), ReadResult("a", None), ""))
            except ProblemError as error:
                # Whatever can be read is: only a file with no text at all is refused.
                assert "is empty" in error.problem.reason or "\0" in text
                seen["refused"] += 1
            else:
                seen["served" if skill else "off"] += 1
                if skill:
                    jsontext.encode([skill.summary(), skill.instructions.front])
    assert len(seen) == 3


# ${...}

ATOMS = ["a", "b", "a.b", "@", '"a"', "'}'", "'a'", "`1`", "`-1.5`", "`1e308`", "`[[1, 2]]`", '`{"a": "}"}`', "`null`"]
ATOMS += ["'nan'", "'1e999'", "`[]`", "`[2, 1]`", '`["a", "b"]`', "*", "[*]", "[]", "[0]", "[::-1]"]
FORMS = ["X.a", "X[0]", "X[1:]", "X[::0]", "X[*].a", "X[]", "X.*", "X[?X]", "X | X", "X || X", "X && X", "!X", "(X)"]
FORMS += ["X < X", "X == X", "[X, X]", "{a: X, b: X}", "X.[X]", "merge(X, X)", "not_null(X, X)"]
FORMS += [
    f"{name}({', '.join('&X' if 'expref' in each['types'] else 'X' for each in function['signature'])})"
    for name, function in Functions.FUNCTION_TABLE.items()
]
PIECES = [*"${}'\"`\\&[](),.:-| ", "${", "$${", "9" * 30, "(" * 600, "`NaN`", '`"\\ud800"`', "界"]


def any_expression(random, depth=3):
    """Generate JMESPath by putting a smaller expression in place of each X in one of `FORMS`."""
    if not depth or random.random() < 0.25:
        return random.choice(ATOMS)
    first, *rest = random.choice(FORMS).split("X")
    return first + "".join(any_expression(random, depth - 1) + part for part in rest)


@pytest.mark.filterwarnings("ignore:deprecated string literal")
def test_a_template_is_refused_at_load_or_gives_json_or_a_skill_error(random):
    seen = Counter()
    for _ in range(5000 * SCALE):
        source, scope = any_expression(random), {"a": any_value(random), "b": any_value(random)}
        whole = f"${{{source}}}"
        text = whole if random.random() < 0.6 else mangled(random, f"a {whole}{whole}", PIECES)
        with case((text, scope)):
            before = json.dumps(scope)
            try:
                value = template.render(template.parse(text, ("with",)), scope)
            except (BadValue, SkillError) as error:
                seen[type(error)] += 1
                continue
            seen["value"] += 1
            assert json.dumps(scope) == before
            try:
                written = jsontext.encode(value, canonical=True)
            except ValueError:
                continue  # NaN and the like, which the call path refuses by name.
            assert json.loads(written) == value
            assert text != whole or value == jmespath.search(source, scope)
    assert len(seen) == 3


def test_escaped_text_comes_back_as_it_was(random):
    for _ in range(2000 * SCALE):
        with case(text := "".join(random.choices(["${", "}", "{", "a", "'", "$ ", "\\"], k=6))):
            assert template.render(template.parse(text.replace("${", "$${"), ()), {}) == text


# Findings


@pytest.mark.parametrize(
    "frame",
    [
        {"type": "done", "id": 0, "data": [], "error": 5},
        {"type": "progress", "id": 0, "done": 10**400, "total": None, "message": None},
        {"type": "progress", "id": 0, "done": 1, "total": -(10**400), "message": None},
    ],
    ids=["done with an error", "done past a float", "total past a float"],
)
def test_a_frame_that_would_trip_its_reader_is_refused(frame):
    with pytest.raises(ValueError, match="not a frame"):
        parse_frame(json.dumps(frame).encode())


@pytest.mark.parametrize("holder", ["[TEXT]", "{a: TEXT}", "{? TEXT: 1}"])
def test_an_alias_counts_the_long_text_inside_what_it_repeats(holder):
    anchor = f"a: &a {holder.replace('TEXT', 'x' * 500_000)}\n"
    assert len(parse_yaml(anchor + f"b: [{'*a, ' * 10}]", "a").data["b"]) == 10
    with pytest.raises(ProblemError, match="once aliases are written out"):
        parse_yaml(anchor + f"b: [{'*a, ' * 30_000}]", "a")  # 15 GB


@pytest.mark.parametrize("quote", "'\"`")
def test_a_megabyte_of_unclosed_quotes_is_read_once(quote):
    with pytest.raises(BadValue, match="never closed"):
        template.parse("${a " + f"\\{quote}" * 500_000, ("with",))


def test_merge_makes_no_key_that_is_not_text():
    with pytest.raises(SkillError, match="merge"):
        template.render(template.parse("${merge(a, `[[1, 2]]`)}", ()), {"a": {"b": 1}})
