"""The keywords and formats of JSON Schema 2020-12, grouped by what they hold."""

HOLDS_SCHEMA = frozenset(
    {"items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
    | {"contains", "propertyNames", "not", "if", "then", "else", "contentSchema"}
)
HOLDS_SCHEMA_LIST = frozenset({"allOf", "anyOf", "oneOf", "prefixItems"})
HOLDS_SCHEMA_MAP = frozenset({"properties", "patternProperties", "dependentSchemas"})

APPLIES_IN_PLACE = frozenset({"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"})
"""Keywords whose subschemas judge the very same value as the schema that holds them, and not a part of it."""

ANNOTATIONS = frozenset(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "$comment"}
)
"""Keywords that describe a value and never refuse one."""

_VALUE_RULES = frozenset(
    {"type", "enum", "const"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
    | {"minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"}
    | {"minItems", "maxItems", "minContains", "maxContains", "uniqueItems"}
    | {"minProperties", "maxProperties", "required", "dependentRequired"}
)

KNOWN_KEYWORDS = HOLDS_SCHEMA | HOLDS_SCHEMA_LIST | HOLDS_SCHEMA_MAP | ANNOTATIONS | _VALUE_RULES | {"$ref", "$defs"}
"""Every keyword that a schema can have once it has been through `inline`."""

KNOWN_FORMATS = frozenset(
    {"date", "time", "date-time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6", "uuid"}
    | {"uri", "uri-reference", "iri", "iri-reference", "uri-template", "json-pointer", "relative-json-pointer", "regex"}
)
