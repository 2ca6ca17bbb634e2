"""Lint rules for what a model reads to choose a skill: its name, and the text that says when to use it."""

import re
from collections.abc import Iterator

from skillrack.authoring.lint.rule import Context, Fault, manifest_fault
from skillrack.search.terms import CJK, name_words
from skillrack.skills.skill import Skill

_MAX_TRIGGER_WORDS = 60
"""A trigger is the text that says when to use a skill."""
# The last line is in pinyin.
_GENERIC_WORDS_TEXT = """
    add call check create delete do edit exec execute fetch find get go handle handler helper list load lookup
    main make manage process query read remove run save search send set show start submit tool update write
    chaxun chuli huoqu zhixing sousuo
"""
_GENERIC_WORDS = frozenset(_GENERIC_WORDS_TEXT.split())
_GENERIC_CHINESE = re.compile("(?:查询|查找|查看|搜索|获取|处理|执行|操作|管理|更新|删除|创建|添加|提交|运行|工具)+")


def no_use_when(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that does not say when to use it."""
    yield from _missing_key(skill, "use_when", "Add `use_when`: the requests that this skill is for.")


def no_avoid_when(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that does not say when to use something else."""
    fix = "Add `avoid_when`: the requests that look alike, and what to use for them."
    yield from _missing_key(skill, "avoid_when", fix)


def no_examples(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that has no example of a request."""
    yield from _missing_key(skill, "examples", "Add `examples`: a request or two in a user's words.")


def _missing_key(skill: Skill, key: str, fix: str) -> Iterator[Fault]:
    if not skill.traits.has_trigger_keys:  # A SKILL.md has no such keys: its description says when to use it.
        return
    if not getattr(skill.manifest, key):
        yield manifest_fault(skill, ("description",), f"{skill.name} has no {key}.", fix)


def long_trigger(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a skill that takes so many words to say when to use it that it probably does two things."""
    if skill.manifest.use_when:
        key = "use_when"
        limit = _MAX_TRIGGER_WORDS
    else:
        # The description then says both what the skill does and when to use it, as in a SKILL.md.
        key = "description"
        limit = 2 * _MAX_TRIGGER_WORDS
    length = _count_words(getattr(skill.manifest, key))
    if length > limit:
        message = f"{key} runs to {length} words, so {skill.name} is probably two skills."
        yield manifest_fault(skill, (key,), message, f"Split the skill, or cut it to {limit} words.")


def _count_words(text: str) -> int:
    """Count the words of a text in any language. A Chinese word has about two characters."""
    chinese_characters = re.findall(rf"[{CJK}]", text)
    other_words = re.findall(rf"[^\W{CJK}]+(?:['’-]\w+)*", text)
    return len(chinese_characters) // 2 + len(other_words)


def generic_name(skill: Skill, context: Context) -> Iterator[Fault]:
    """Find a name, or else a Chinese title, that is all verbs and no object, such as "search"."""
    if skill.tools:  # A server's name only stands before those of its tools.
        return
    words = [word for word in name_words(skill.name) if not word.isdecimal()]
    title = skill.manifest.title or ""
    if _GENERIC_WORDS.issuperset(words):
        message = f"The name {skill.name} does not say what it acts on."
        yield manifest_fault(skill, ("name",), message, f"Add the object, as in {skill.name}_orders.")
    elif _GENERIC_CHINESE.fullmatch(title.strip()):
        message = f"The title {title} does not say what it acts on."
        yield manifest_fault(skill, ("title",), message, f"Add the object, as in 订单{title}.")
