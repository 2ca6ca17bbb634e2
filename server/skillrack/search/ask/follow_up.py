"""Uses the conversation so far to find the skill for a message that cannot stand alone, such as "and A-1003?".

An exchange is a turn of the user's with the replies to it. The topic is the earlier exchange that the message follows
up, and its skill. History only ever chooses the skill: no argument is taken from it.
"""

from dataclasses import dataclass, replace
from datetime import date

from skillrack.catalog.catalog import Catalog
from skillrack.search import texts
from skillrack.search.ask import elliptic, rules
from skillrack.search.ask.shapes import example_shapes
from skillrack.search.find_skills import DEFAULT_LIMIT
from skillrack.search.history import History, Turn
from skillrack.search.index import Index
from skillrack.search.order import with_leaders
from skillrack.search.ranking import Hit, Ranking, Verdict
from skillrack.skills.skill import Skill

_MAX_TURNS = 100
_QUERY_CHARS_SHOWN = 60
_LOOKING = frozenset({"check", "look", "up", "show", "see", "other", "查", "看", "询", "詢"})  # Any lookup does these.
_MAX_VALUE_WORDS = 4  # In "what about New York?" or 那乌鲁木齐呢, the words that are left are a value.


@dataclass(frozen=True)
class Context:
    """The search for a message, with what its history adds."""

    ranking: Ranking
    query: str
    """The words that found the first skill: the message, or else the topic's."""
    turns: History = ()
    """The turns that bear on the message."""

    def describe(self) -> str:
        """Say in one line what the history added."""
        if not self.ranking.verdict_from_history:
            return "follows up no earlier request"
        return f'follows up "{" ".join(self.query.split())[:_QUERY_CHARS_SHOWN]}"'


@dataclass(frozen=True)
class _Topic:
    exchange: History
    query: str
    hits: list[Hit]
    """The skills that it may have been about, best first."""
    is_direct: bool
    """Whether the user's own words clearly asked for the skill, and they have spoken of nothing else since."""

    @property
    def skill(self) -> Skill:
        return self.hits[0].skill


async def search_in_context(message: str, history: History, catalog: Catalog, index: Index, limit: int) -> Context:
    """Search for a message. If it follows up an earlier request, that request's skill comes first."""
    own = await index.search(catalog, message, is_wanted=None, limit=limit)
    exchanges = _exchanges(history[-_MAX_TURNS:])
    is_clear = own.verdict == "clear"
    if not exchanges:
        return Context(own, message)
    if is_clear and elliptic.other_words(message, parameters=[]) and not elliptic.continues(message):
        return Context(own, message)

    topic = await _find_topic(message, exchanges, catalog, index)
    if topic and _follows_up(message, own, topic.skill):
        verdict: Verdict = "clear" if _is_beyond_doubt(message, own, topic) else "weak"
        ranking = replace(with_leaders(own, topic.hits), verdict_from_history=verdict)
        return Context(ranking, topic.query, topic.exchange)
    if is_clear:
        return Context(own, message)
    return Context(own, message, turns=exchanges[-1])  # A language model may see a link that keywords do not.


def _exchanges(history: History) -> list[History]:
    exchanges: list[History] = []
    for turn in history:
        if turn.role == "user" or not exchanges:
            exchanges.append((turn,))
        else:
            exchanges[-1] += (turn,)
    return exchanges


async def _find_topic(message: str, exchanges: list[History], catalog: Catalog, index: Index) -> _Topic | None:
    """Find the newest exchange whose skill could take the message's values."""
    is_latest = True
    for exchange in reversed(exchanges):
        opening = exchange[0]
        if opening.role == "user" and not elliptic.other_words(opening.content, parameters=[]):
            continue  # It is itself a follow-up, or only thanks.
        turn, hits = await _skills_of(exchange, catalog, index)
        takers = [hit for hit in hits if _could_take(hit.skill, message)]
        if takers:
            was_asked_for = turn.role == "user" and not elliptic.forbids(turn.content)
            was_clear = len(hits) == 1 and hits[0].fits
            return _Topic(exchange, turn.content, takers, is_direct=is_latest and was_asked_for and was_clear)
        is_latest = False
    return None


async def _skills_of(exchange: History, catalog: Catalog, index: Index) -> tuple[Turn, list[Hit]]:
    """Return the skills that an exchange may have been about, and the turn that found them. Small talk has none.

    The user's words count first. Where they leave doubt, a reply may settle it.
    """
    opening = exchange[0]
    ranking = await index.search(catalog, opening.content, is_wanted=None, limit=DEFAULT_LIMIT)
    if ranking.verdict == "clear":
        return opening, ranking.hits[:1]
    rivals = ranking.rivals if ranking.hits else []

    for reply in exchange[1:]:
        by_reply = await index.search(catalog, reply.content, is_wanted=None, limit=1)
        if by_reply.verdict != "clear":
            continue
        if ranking.verdict != "close" or any(hit.skill is by_reply.hits[0].skill for hit in rivals):
            return reply, by_reply.hits[:1]

    if ranking.verdict == "weak" and not _gives_arguments(opening.content, rivals[0].skill):
        return opening, []
    return opening, rivals


def _could_take(skill: Skill, message: str) -> bool:
    """Return False if a message has a code, such as R-1001, for which the skill has no place."""
    codes = elliptic.codes(message)
    if not codes:
        return True
    for parameter in rules.parameters_of(skill.parameters):
        is_for_codes = parameter.is_identifier or bool(example_shapes(parameter))
        if is_for_codes and any(parameter.coerce(code.value) is not None for code in codes):
            return True
    return _gives_arguments(message, skill)


def _follows_up(message: str, own: Ranking, skill: Skill) -> bool:
    """Return whether a message may be meant for the topic's skill. `own` is the search for the message alone."""
    parameters = rules.parameters_of(skill.parameters)
    if not elliptic.other_words(message, parameters):
        return bool(elliptic.values(message, parameters)) or elliptic.asks_again(message)
    if own.verdict == "clear":
        return False
    if own.verdict == "close":
        return any(hit.skill is skill for hit in own.rivals)
    return elliptic.continues(message) or bool(elliptic.codes(message))


def _is_beyond_doubt(message: str, own: Ranking, topic: _Topic) -> bool:
    """Return whether the topic's skill can be chosen for a follow-up without asking the user.

    A skill that changes something needs the plainest case: "and cancel A-1003" must not repeat a refund.
    """
    parameters = rules.parameters_of(topic.skill.parameters)
    other_words = elliptic.other_words(message, parameters)
    if not topic.skill.manifest.read_only:
        if other_words or not topic.is_direct:
            return False
        return bool(elliptic.codes(message)) or elliptic.asks_again(message) or _gives_arguments(message, topic.skill)
    if not topic.hits[0].fits or any(rival.skill.manifest.read_only for rival in topic.hits[1:]):
        return False
    if _LOOKING.issuperset(other_words) or own.verdict == "close":
        return True
    takes_text = any(parameter.is_free_text and not parameter.is_identifier for parameter in parameters)
    return takes_text and len(other_words) <= _MAX_VALUE_WORDS and elliptic.frames_value(message)


def _gives_arguments(message: str, skill: Skill) -> bool:
    return bool(rules.extract(skill.parameters, message, date.today(), texts.purpose(skill)))
