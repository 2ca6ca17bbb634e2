"""What a model reads to choose a skill: its name and its trigger."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from skillrack.authoring.lint.finding import Finding, at
from skillrack.search.terms import CJK, name_words, terms
from skillrack.skills.skill import Skill

_LONGEST_TRIGGER = 60
_ALIKE = 0.6
_FEWEST_SHARED = 3
# Comparing a skill only with those that share its rarest terms keeps thousands of skills quick.
_COMPARED_PER_TERM = 50
_VERBS = frozenset(
    re.findall(
        r"\S+",
        """add call check create delete do edit exec execute fetch find get go handle handler helper list load lookup
        main make manage process query read remove run save search send set show start submit tool update write
        chaxun chuli huoqu zhixing sousuo""",
    )
)
_CHINESE_VERBS = re.compile("(?:查询|查找|查看|搜索|获取|处理|执行|操作|管理|更新|删除|创建|添加|提交|运行|工具)+")
_BOILERPLATE = frozenset({"user", "ask", "want", "skill", "use", "tool", "用户", "使用", "询问"})


def check_wording(skill: Skill) -> Iterator[Finding]:
    manifest = skill.manifest
    if skill.traits.has_trigger_keys:  # A SKILL.md has no such keys: its description says when to use it.
        for key, rule, fix in (
            ("use_when", "no-use-when", "Add `use_when`: the requests that this skill is for."),
            (
                "avoid_when",
                "no-avoid-when",
                "Add `avoid_when`: the requests that look alike, and what to use for them.",
            ),
            ("examples", "no-examples", "Add `examples`: a request or two in a user's words."),
        ):
            if not getattr(manifest, key):
                yield at(skill, ("description",), rule, f"{skill.name} has no {key}.", fix)
    for key in ("use_when",) if manifest.use_when else ("description",):
        # A SKILL.md's description is both what it does and when to use it.
        limit = _LONGEST_TRIGGER * (2 if key == "description" else 1)
        if (length := _words(getattr(manifest, key))) > limit:
            message = f"{key} runs to {length} words, so {skill.name} is probably two skills."
            yield at(skill, (key,), "long-trigger", message, f"Split the skill, or cut it to {limit} words.")
    if _VERBS.issuperset(word for word in name_words(skill.name) if not word.isdecimal()):
        message = f"The name {skill.name} does not say what it acts on."
        yield at(skill, ("name",), "generic-name", message, f"Add the object, as in {skill.name}_orders.")
    elif _CHINESE_VERBS.fullmatch((manifest.title or "").strip()):
        message = f"The title {manifest.title} does not say what it acts on."
        yield at(skill, ("title",), "generic-name", message, f"Add the object, as in 订单{manifest.title}.")


def _words(text: str) -> int:
    """A Chinese word has about two characters."""
    return len(re.findall(rf"[{CJK}]", text)) // 2 + len(re.findall(rf"[^\W{CJK}]+(?:['’-]\w+)*", text))


def check_likeness(skills: list[Skill]) -> Iterator[Finding]:
    """For each skill, the one that a model is most likely to take it for."""
    meanings = {skill: _meaning(skill) for skill in skills}
    counts = Counter(term for meaning in meanings.values() for term in meaning)
    rarest: dict[Skill, list[str]] = {}
    having: defaultdict[str, list[Skill]] = defaultdict(list)
    for skill, meaning in meanings.items():
        # Two sets that are alike enough must share one of these.
        rarest[skill] = sorted(meaning, key=lambda term: (counts[term], term))[: int(len(meaning) * (1 - _ALIKE)) + 1]
        for term in rarest[skill]:
            having[term].append(skill)
    for skill, meaning in meanings.items():
        others = dict.fromkeys(other for term in rarest[skill] for other in having[term][:_COMPARED_PER_TERM])
        scores = {
            other: len(shared) / len(meaning | meanings[other])
            for other in others
            if other.name != skill.name and len(shared := meaning & meanings[other]) >= _FEWEST_SHARED
        }
        alike = [other for other, score in scores.items() if score >= _ALIKE and not _tell_apart(skill, other)]
        if alike:
            other = max(alike, key=scores.__getitem__)
            message = (
                f"{skill.name} and {other.name} share {scores[other]:.0%} of their words, so a model will confuse them."
            )
            fix = f"Say what differs, or have each `avoid_when` name the other: `avoid_when: ...; use {other.name}.`"
            yield at(skill, ("description",), "similar-skills", message, fix)


def _meaning(skill: Skill) -> frozenset[str]:
    found = terms(f"{skill.manifest.description} {skill.manifest.use_when}")
    # Single Chinese characters are shared by chance, and so is an English plural.
    return frozenset(term.removesuffix("s") for term in found if len(term) > 1) - _BOILERPLATE


def _tell_apart(first: Skill, second: Skill) -> bool:
    return all(
        re.search(rf"(?<![\w-]){re.escape(other.name)}(?![\w-])", one.manifest.avoid_when, re.ASCII)
        or (other.manifest.title and other.manifest.title in one.manifest.avoid_when)
        for one, other in ((first, second), (second, first))
    )
