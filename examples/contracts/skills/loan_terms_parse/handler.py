import re

# A cue, then the first value of the right shape in the same sentence.
RULES = {
    "principal": (
        r"principal|loan amount|lends?|借款金额|本金",
        r"(?:[$€£¥￥]|USD ?|人民币 ?)\d[\d,]*(?:\.\d+)?(?: ?万?元)?|\d[\d,.]* ?万?元",
    ),
    "interest rate": (r"interest|利率", r"\d+(?:\.\d+)? ?[%％](?: (?:a|per) (?:year|annum|month))?"),
    "duration": (r"\bterm\b|repaid (?:in|over|within)|期限", r"\d+ ?(?:months?|years?|个月|年(?! ?\d))"),
}


def run(text: str) -> dict[str, list[dict[str, str | None]]]:
    """Values are quoted as written, each with the words that led to it. One that is not found is null."""
    terms = []
    for term, (cue, shape) in RULES.items():
        found = re.search(rf"(?:{cue})[^.。\n]{{0,60}}?({shape})", text, re.IGNORECASE)
        terms.append({"term": term, "value": found and found[1], "source": found and found[0]})
    return {"loan_terms": terms}
