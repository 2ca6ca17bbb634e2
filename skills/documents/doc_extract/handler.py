"""Facts are given as they are written: 01/02/2026 is a different day in London and in Boston."""

import re
from typing import Any

from markdown_it import MarkdownIt

MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
DAY = r"\d{1,2}(?:st|nd|rd|th)?"
NUMBER = r"(?<![\d,.])\d+(?:[,.]\d+)*"
SCALE = r"(?:\ ?(?:thousand|million|billion|trillion|bn|mn|[kKmMB])(?![A-Za-z]))?"
WRITTEN = "〇零一二三四五六七八九十壹贰叁肆伍陆柒捌玖拾百佰千仟"
CURRENCY = "USD|EUR|GBP|CNY|RMB|JPY|HKD"
FACTS = {
    "dates": rf"""(?<!\d)(?: \d{{4}}[-/]\d\d?[-/]\d\d? | \d\d?[/.]\d\d?[/.]\d{{4}} | {DAY}\ {MONTH},?\ \d{{4}}
        | [{WRITTEN}]{{4}}年[{WRITTEN}]{{1,2}}月(?:[{WRITTEN}]{{1,3}}日)?
        | {MONTH}\ {DAY},?\ \d{{4}} | \d{{4}}\ ?年\ ?\d\d?\ ?月(?:\ ?\d\d?\ ?日)? )(?!\d)""",
    "amounts": rf"""(?:[$€£¥￥]|(?:{CURRENCY}|人民币)\ ?){NUMBER}{SCALE}(?:\ ?(?:[万亿]?元|[万亿]))?
        | (?:人民币)?[{WRITTEN}][{WRITTEN}万亿]{{1,30}}[元圆]整?
        | {NUMBER}\ ?(?:{SCALE}\ ?(?:{CURRENCY}|dollars|euros|pounds|yuan)|[万亿]?[美欧港日]?元)""",
    "emails": r"(?<![A-Za-z0-9._%+-])[A-Za-z0-9._%+-]{1,64}@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+",
}


def run(text: str) -> dict[str, Any]:
    outline, tables, plain = [], [], []
    opened = None
    for token in MarkdownIt("commonmark", {"html": False}).enable("table").parse(text):
        if token.type == "table_open":
            tables.append([])
        elif token.type == "tr_open":
            tables[-1].append([])
        elif token.type == "inline" and opened:
            plain.append("".join(" " if "break" in part.type else part.content for part in token.children or ()))
            if opened.type == "heading_open":
                outline.append({"level": int(opened.tag[1]), "heading": plain[-1]})
            elif opened.type in ("th_open", "td_open"):
                tables[-1][-1].append(plain[-1])
        opened = token
    whole = "\n".join(plain)
    facts = {kind: list(dict.fromkeys(re.findall(pattern, whole, re.VERBOSE))) for kind, pattern in FACTS.items()}
    return {"title": outline[0]["heading"] if outline else None, "outline": outline, "tables": tables, **facts}
