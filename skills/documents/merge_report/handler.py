import json
import re
from typing import Any


def run(parts: list[Any], title: str) -> dict[str, str]:
    blocks = [part if isinstance(part, str) else block(part, 2) for part in parts if part is not None]
    return {"markdown": "\n\n".join([f"# {inline(title)}", *blocks]) + "\n"}


def block(value: Any, level: int) -> str:
    if value is None or value in ([], {}, ""):
        return "None."
    if isinstance(value, dict):
        headings = (inline(key[:1].upper() + key[1:].replace("_", " ")) for key in value)
        bodies = (block(item, level + 1) for item in value.values())
        return "\n\n".join(
            f"{'#' * min(level, 6)} {heading}\n\n{body}" for heading, body in zip(headings, bodies, strict=True)
        )
    if not isinstance(value, list):
        return inline(value)
    if all(isinstance(item, dict) and item for item in value):
        columns = list(dict.fromkeys(key for item in value for key in item))
        return table([columns, *([item.get(column) for column in columns] for item in value)])
    if all(isinstance(item, list) and item for item in value):
        is_tables = all(isinstance(row, list) for item in value for row in item)
        return "\n\n".join(map(table, value)) if is_tables else table(value)
    return "\n".join(f"- {inline(item)}" for item in value)


def table(rows: list[list[Any]]) -> str:
    width = max(map(len, rows))
    header, *others = ("| " + " | ".join(map(inline, row + [None] * (width - len(row)))) + " |" for row in rows)
    return "\n".join([header, "|" + " --- |" * width, *others])


def inline(value: Any) -> str:
    """Text from a document stays text: it starts no heading, link, picture, tag or column."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
    return re.sub(r"[\\`*\[\]<|]|^[#>]|^[-+](?= )|(?<!\w)_", r"\\\g<0>", " ".join(text.split()))
