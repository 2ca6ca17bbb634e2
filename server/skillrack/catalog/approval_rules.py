"""Matches the config's `[approvals]` tables to the skills that are served, and checks their conditions."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from skillrack.api.errors import SkillError
from skillrack.config.settings import Approval
from skillrack.problems import Problem, did_you_mean, show_value
from skillrack.skills.skill import Skill

if TYPE_CHECKING:
    from skillrack.catalog.catalog import Catalog
    from skillrack.expressions.expression import Expression

_EXAMPLE = 'as in when = "input.amount > `300`"'


@dataclass(frozen=True)
class ApprovalRule:
    """One table, as it holds for one version of a skill."""

    name: str
    settings: Approval
    condition: "Expression | bool" = True
    fault: Problem | None = None
    """What is wrong with it. The skill cannot be called then."""

    def applies_to(self, arguments: dict[str, Any]) -> bool:
        """Whether a call needs approval. It does unless the condition is a plain false, so also if that fails."""
        if isinstance(self.condition, bool):
            return self.condition
        from skillrack.expressions.template import render

        try:
            return render(self.condition, {"input": arguments}) is not False
        except SkillError:
            return True


class ApprovalRules:
    """The rules of one catalog. With no `[approvals]` in the config, every answer is empty and costs nothing."""

    def __init__(self, catalog: "Catalog") -> None:
        self._catalog = catalog
        self._tables = catalog.config.settings.approvals
        self._rules: dict[Skill, list[ApprovalRule]] = {}

    def rules_of(self, skill: Skill) -> list[ApprovalRule]:
        """The rules that guard a skill, its own first. A tool can also have that of its MCP server."""
        if not self._tables:
            return []
        if skill not in self._rules:
            self._rules[skill] = [self._rule(name, skill) for name in self._table_names(skill)]
        return self._rules[skill]

    def fault_of(self, skill: Skill) -> Problem | None:
        return next((rule.fault for rule in self.rules_of(skill) if rule.fault), None)

    @cached_property
    def may_wait(self) -> set[str]:
        """The names of the skills that can need approval, and of all that can call those."""
        if not self._tables:
            return set()
        callers_by_name: dict[str, set[str]] = {}
        names = set()
        for skill in self._versions():
            if self.rules_of(skill):
                names.add(skill.name)
            for callee in skill.manifest.permissions.calls:
                callers_by_name.setdefault(self._catalog.aliases.get(callee, callee), set()).add(skill.name)
        unvisited = list(names)
        while unvisited:
            callers = callers_by_name.get(unvisited.pop(), set()) - names
            names |= callers
            unvisited += callers
        return names

    def problems(self) -> list[Problem]:
        """Each condition that is at fault, and each table that names no skill, and so guards none."""
        if not self._tables:
            return []
        rules = [rule for skill in self._versions() for rule in self.rules_of(skill)]
        problems = list(dict.fromkeys(rule.fault for rule in rules if rule.fault))
        known = {rule.name for rule in rules} | {entry.name for entry in self._catalog.entries.values()}
        for name in self._tables:
            if name not in known and not self._catalog.unlisted_server_of(name):
                suggestion = did_you_mean(name, self._catalog.skills)
                reason = f"[approvals.{name}] names no skill, so it guards nothing. {suggestion}"
                problems.append(Problem(self._catalog.config.file, None, reason.strip()))
        return problems

    def warnings(self) -> Iterator[Problem]:
        """A warning for each approver who cannot sign in."""
        auth = self._catalog.config.settings.auth
        for name, table in self._tables.items():
            for approver in table.by:
                is_oauth_user = auth.oauth and approver.startswith("oauth:")
                if approver not in auth.tokens and not is_oauth_user:
                    suggestion = did_you_mean(approver, auth.tokens) if auth.tokens else ""
                    reason = (
                        f"approvals.{name}.by has {show_value(approver)}, whom [auth] does not let in. {suggestion}"
                    )
                    yield Problem(self._catalog.config.file, None, reason.strip())

    def _versions(self) -> list[Skill]:
        return [*self._catalog.skills.values(), *self._catalog.canaries.values()]

    def _table_names(self, skill: Skill) -> list[str]:
        """The tables that name a skill in any way, since one that is served as NAME-HASH must not lose its guard."""
        names = [skill.name, skill.holder.name]
        entry = self._catalog.entries.get(skill.holder.location)
        if entry:
            names.append(entry.name)
        if skill.yields_name:
            names.append(skill.qualified(self._catalog.config.base).name)
        return [name for name in dict.fromkeys(names) if name in self._tables]

    def _rule(self, name: str, skill: Skill) -> ApprovalRule:
        table = self._tables[name]
        file = self._catalog.config.file
        if table.fault:
            return ApprovalRule(
                name, table, fault=Problem(file, None, f"[approvals.{name}]: {table.fault}", skill.name)
            )
        if skill.tools is not None and skill.server is None:  # An MCP server itself. Only its tools have parameters.
            return ApprovalRule(name, table)
        try:
            return ApprovalRule(name, table, _condition(table.when, skill))
        except ValueError as error:
            fault = Problem(file, None, f"approvals.{name}.when {error}", skill.name)
            return ApprovalRule(name, table, fault=fault)


def _condition(when: object, skill: Skill) -> "Expression | bool":
    """Parse a `when`. Raises `ValueError`, worded to follow the key's name."""
    from skillrack.expressions.expression import Expression

    if isinstance(when, bool):
        return when
    if not isinstance(when, str):
        raise ValueError(f"must be an expression in quotes, {_EXAMPLE}.")
    text = when.strip()
    if text.startswith("${") and text.endswith("}"):  # As it would stand in a workflow.
        text = text[2:-1]
    expression = Expression(text)

    parameters = list(skill.parameters.json.get("properties", ()))
    if not expression.refers_to:
        raise ValueError(f"names no parameter of {skill.name}. Name one, {_EXAMPLE}, or leave it out.")
    for path in expression.refers_to:
        if path[:1] != ("input",):
            raise ValueError(f"refers to {'.'.join(path) or 'everything'}. Start with input, {_EXAMPLE}.")
        if len(path) > 1 and path[1] not in parameters:
            reason = f"refers to input.{path[1]}, but {skill.name} has no such parameter."
            raise ValueError(f"{reason} {did_you_mean(path[1], parameters)}".strip())
    if any(len(path) > 1 and path[0] == "input" and path[1] in parameters for path in expression.filters_by):
        raise ValueError("uses input inside [?...], where only the list's own items are seen, so it would be null.")
    return expression
