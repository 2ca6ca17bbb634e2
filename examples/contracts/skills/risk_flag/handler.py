import re

RULES = {
    "one-sided change": r"sole discretion|without (?:prior )?notice|单方|无需通知",
    "automatic renewal": r"automatically renew|renews? automatically|自动续[期约]",
    "penalty": r"penalty|liquidated damages|late fee|违约金|罚息",
    "unlimited liability": r"unlimited liability|jointly and severally|无限责任|连带责任",
    "waiver": r"\bwaives?\b|放弃",
}


def run(text: str) -> dict[str, list[dict[str, str]]]:
    sentences = [each.strip() for each in re.split(r"(?<=[。；])|(?<=[.;]) |\n", text) if not each.startswith("#")]
    found = ((risk, each) for each in sentences for risk, rule in RULES.items() if re.search(rule, each, re.IGNORECASE))
    return {"risks": [{"risk": risk, "sentence": sentence} for risk, sentence in found]}
