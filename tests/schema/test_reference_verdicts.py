"""Random schemas and values get the same verdict from us as from the reference validator."""

import copy

import jsonschema
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from mcp_types.methods import serialize_server_result

from harness import params
from skillrack.problems import BadValue
from skillrack.schema.faults import find_faults
from skillrack.schema.normalize import StepBudget
from skillrack.schema.prepare import prepare_parameters, prepare_returns

KEYS = st.sampled_from("abc")
SCALARS = st.sampled_from([None, True, False, 0, 1, 2, 1.0, 2.5, -3, 10**20, "", "a", "1", "[1]", "界", "2026-01-02"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=6)
TYPES = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
RULES = {
    "type": TYPES | st.lists(TYPES, min_size=1, max_size=2, unique=True),
    "enum": st.lists(SCALARS, min_size=1, max_size=3),
    "default": VALUES,
    "pattern": st.sampled_from(["^a", "[0-9]", "^.$"]),
    "format": st.just("date"),
    "uniqueItems": st.booleans(),
    "required": st.lists(KEYS, unique=True, max_size=2),
    "$ref": st.just("#/$defs/shared"),
    **dict.fromkeys(("minimum", "exclusiveMaximum", "minLength", "maxItems", "minProperties"), st.integers(0, 2)),
}


def some_of(rules):
    keywords = st.lists(st.sampled_from(sorted(rules)), max_size=3)
    return keywords.flatmap(lambda chosen: st.fixed_dictionaries({keyword: rules[keyword] for keyword in chosen}))


SCHEMAS = st.recursive(
    some_of(RULES) | st.booleans(),
    lambda inner: some_of(
        {
            **RULES,
            "properties": st.dictionaries(KEYS, inner),
            **dict.fromkeys(("items", "not", "additionalProperties"), inner),
            **dict.fromkeys(("anyOf", "oneOf", "allOf", "prefixItems"), st.lists(inner, min_size=1, max_size=2)),
        }
    ),
    max_leaves=5,
)
ROOTS = st.builds(
    lambda properties, shared: {"properties": properties, "$defs": {"shared": shared}},
    st.dictionaries(KEYS, SCHEMAS, min_size=1),
    st.sampled_from([{"type": "integer"}, params(a="string"), {"maxItems": 1, "items": {"type": "string"}}]),
)
quick = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


def reference(schema):
    return jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker(["date"]))


@quick
@given(ROOTS, st.lists(st.dictionaries(KEYS, VALUES), min_size=5, max_size=5))
def test_the_call_path_gives_the_reference_verdict_on_the_published_schema(written, samples):
    try:
        schema = prepare_parameters(written, [])
    except BadValue:
        assume(False)
    tools = {"tools": [{"name": "t", "inputSchema": schema.json}]}
    assert serialize_server_result("tools/list", "2025-11-25", tools) == tools
    for sample in samples:
        untouched = copy.deepcopy(sample)
        for value in (sample, schema.normalizer.normalize(sample, StepBudget(10_000))):
            verdict = reference(schema.json).is_valid(value)
            assert schema.accepts(value) == verdict
            assert (find_faults(schema, value) == []) == verdict
        assert sample == untouched


@quick
@given(ROOTS, st.lists(st.dictionaries(KEYS, VALUES), min_size=5, max_size=5))
def test_mending_a_schema_changes_no_verdict(written, samples):
    mended = prepare_returns(written, [])
    assert [mended.accepts(sample) for sample in samples] == list(map(reference(written).is_valid, samples))
