"""Who is calling, and which skills they may see and use."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from skillrack.catalog.catalog import Catalog
from skillrack.config.periods import Rate
from skillrack.config.settings import Auth, Caller, OAuth, SkillFilter
from skillrack.skills.skill import Skill

_OAUTH_PREFIX = "oauth:"


@dataclass(frozen=True, slots=True)
class Principal:
    """A caller, such as the holder of one HTTP token. Skills outside their filter do not exist for them."""

    name: str | None
    skill_filter: SkillFilter
    rate_limit: Rate | None = None

    @classmethod
    def of(cls, name: str, caller: Caller) -> "Principal":
        return cls(name, caller, caller.rate_limit)

    @property
    def is_limited(self) -> bool:
        """Whether they have a filter at all. An empty list is one: it matches nothing."""
        return self.skill_filter.skills is not None or self.skill_filter.tags is not None

    def knows_name(self, name: str | None) -> bool:
        """Whether they may see a skill, judging by its name alone.

        This is for what has no tags to go by, such as a folder that failed to load.
        """
        if not self.is_limited:
            return True
        if not name:
            return False
        patterns = self.skill_filter.skills or ()
        return any(fnmatchcase(name, pattern) for pattern in patterns)

    def may_use(self, skill: Skill) -> bool:
        """Whether the filter matches the skill's name or one of its tags."""
        if self.knows_name(skill.name):
            return True
        allowed_tags = self.skill_filter.tags or ()
        return any(tag in skill.manifest.tags for tag in allowed_tags)

    def may_find(self, skill: Skill) -> bool:
        """Whether a list or a search may show the skill to their model."""
        return not skill.is_hidden and self.may_use(skill)

    def usable(self, catalog: Catalog) -> list[Skill]:
        """Return the skills in the catalog that their model may find and call."""
        skills = catalog.visible.values()
        if not self.is_limited:
            return list(skills)
        return [skill for skill in skills if self.may_use(skill)]


def principal_of_subject(subject: str, oauth: OAuth) -> Principal:
    """An OAuth user.

    If the config lists no subjects, everyone may use all skills. Otherwise an unlisted user gets those of "*", or none.
    """
    name = _OAUTH_PREFIX + subject
    if not oauth.subjects:
        return Principal(name, SkillFilter())
    if subject in oauth.subjects:
        return Principal.of(name, oauth.subjects[subject])
    return Principal.of(name, oauth.subjects.get("*", Caller(skills=())))


def principal_named(name: str | None, auth: Auth) -> Principal | None:
    """A principal that the log names, as the config has them now. None if it no longer lets them in."""
    if name is None:
        return LOCAL
    if name in auth.tokens:
        return Principal.of(name, auth.tokens[name])
    if auth.oauth and name.startswith(_OAUTH_PREFIX):
        return principal_of_subject(name.removeprefix(_OAUTH_PREFIX), auth.oauth)
    return None


LOCAL = Principal(None, SkillFilter())
"""Whoever runs the command, starts the server on stdio, or reaches a loopback server that has no auth."""
