"""What is added to a written schema, and which schemas are refused."""

import pytest

from harness import params
from skillrack.problems import BadValue
from skillrack.schema.prepare import prepare_parameters


def test_objects_are_closed_and_what_clients_need_is_added():
    written = params(
        closed=params(a="string"),
        open={**params(a="string"), "additionalProperties": True},
        map={"type": "object"},
        list={"type": "array"},
    )
    assert prepare_parameters(written, []).json == {
        **params(
            closed={**params(a="string"), "additionalProperties": False},
            open={**params(a="string"), "additionalProperties": True},
            map={"type": "object", "properties": {}},
            list={"type": "array", "items": {}},
        ),
        "additionalProperties": False,
    }


def deep(levels):
    return {"type": "string"} if not levels else {"type": "array", "items": deep(levels - 1)}


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ({"additionalProperties": True}, "open"),
        ({"type": "string"}, "must be object"),
        ({"anyOf": [params(a="string")]}, "top level"),
        ({"properties": {"订单": {}}}, "clients reject"),
        ({"properties": {"ctx": {}}}, "context"),
        ({"properties": {"a": {}}, "required": ["b"]}, 'names "b"'),
        ({"name": {"type": "string"}}, "under `properties`"),
        (params(a={"$ref": "#/$defs/missing"}), "no schema"),
        (params(a={"$ref": "#/properties/a"}), "straight back to itself"),
        (params(a={"anyOf": [{"type": "null"}, {"$ref": "#/properties/a"}]}), "straight back to itself"),
        (params(a={"allOf": [{"$ref": "#"}, params(b="string")]}), "extends or tests a recursive"),
        (params(a={"not": {"$ref": "#"}}), "extends or tests a recursive"),
        (params(a={"pattern": "("}), "regular expression"),
        (params(a={"required": True}), "required: [name]"),
        (params(a=deep(40)), "32 levels"),
    ],
)
def test_a_schema_that_cannot_be_mended_is_refused_with_the_reason(written, reason):
    with pytest.raises(BadValue) as refusal:
        prepare_parameters(written, [])
    assert reason in refusal.value.reason
