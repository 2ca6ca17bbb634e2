"""Tells codes by their shape, so that a parameter described as "such as SKU20240101" takes SKU20240315."""

import re

from skillrack.search.ask import cues, mentions
from skillrack.search.ask.parameter import Parameter

# A description's examples come after such words, or are all that it says. A serial number needs no such word.
_EXAMPLE_CUE = re.compile(
    r"\b(such as|e\.?g|examples?|like|for instance|format|as in)\b|[如例(:]|格式|[类類]似|^(?=[!-~]+$)"
    r"|(?=[a-z]+-?\d{5})",
    re.IGNORECASE,
)
_MIN_CHARS_WITHOUT_LETTERS = 5  # Shorter figures could be anything.


def shape_of(code: str) -> str:
    """Return a code with its digits made alike. Two codes of one kind have the same shape.

    Letters must be the same, since ORD20240101 is no SKU. Where there are none, the number of digits must be.
    """
    if re.search("[A-Za-z]", code):
        return re.sub("[0-9]+", "0", code.lower())
    return re.sub("[0-9]", "0", code)


def example_shapes(parameter: Parameter) -> set[str]:
    """Return the shapes of the codes that a parameter's `examples` or description give as examples."""
    examples = [example for example in parameter.node.get("examples", ()) if isinstance(example, str)]
    description = mentions.to_half_width(parameter.description).replace("`", " ")
    cue = _EXAMPLE_CUE.search(description)
    if cue:
        rest = " " * cue.end() + description[cue.end() :]
        for code in mentions.codes(rest):
            if not cues.is_negated(description, code):
                examples.append(code.value.lstrip("."))
    return {shape_of(example) for example in examples if _is_distinctive(example)}


def _is_distinctive(example: str) -> bool:
    if not re.search("[0-9]", example):
        return False
    return len(example) >= _MIN_CHARS_WITHOUT_LETTERS or re.match("[A-Za-z]", example) is not None
