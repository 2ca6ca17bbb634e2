import re

HEADING = re.compile(
    r"^(?:#{2,6} +(.+)|((?:Article|Clause|Section) \d+\b.{0,60}|第[一二三四五六七八九十\d]+条.{0,30}))$", re.M
)


def run(text: str) -> dict[str, list[dict[str, str]]]:
    headings = list(HEADING.finditer(text))
    ends = [*(heading.start() for heading in headings[1:]), len(text)]
    bodies = (" ".join(text[heading.end() : end].split()) for heading, end in zip(headings, ends, strict=False))
    return {
        "clauses": [{"clause": each[1] or each[2], "text": body} for each, body in zip(headings, bodies, strict=True)]
    }
