"""Decides what becomes of each server in a client's file: a new skill, one that is there already, or nothing."""

import os
from dataclasses import dataclass, field

from skillrack.catalog.catalog import Catalog
from skillrack.clients.client_file import ClientFile
from skillrack.clients.entry import CannotImport, read_entry
from skillrack.clients.known import starts_skillrack
from skillrack.clients.listed import Listed, listed_servers
from skillrack.clients.user_folders import UserFolders
from skillrack.clients.variables import Variables
from skillrack.paths import is_within
from skillrack.sources.progress import ShowProgress
from skillrack.sources.servers.draft import Draft
from skillrack.sources.servers.names import Names, stored_value
from skillrack.sources.servers.pins import Pinned, pin
from skillrack.sources.servers.record import Record, origin_of, records_in
from skillrack.sources.servers.translate import translate


@dataclass(eq=False)
class Planned:
    """One server's skill."""

    name: str
    folder: str
    draft: Draft
    entries: list[Listed]
    """The entries that it stands for. Several projects may have the same."""
    pinned: Pinned | None = None
    record: Record | None = None
    """Of its import, if it has been imported before."""

    @property
    def label(self) -> str:
        return ", ".join(listed.label for listed in self.entries)


@dataclass
class ImportPlan:
    skills: list[Planned] = field(default_factory=list)
    left: list[tuple[Listed, str]] = field(default_factory=list)
    """The entries that become no skill, each with the reason."""


def plan_import(file: ClientFile, user: UserFolders, catalog: Catalog, scratch: str, show: ShowProgress) -> ImportPlan:
    """Packages are fetched into `scratch` to learn their versions. Nothing else is written."""
    planner = _Planner(file, user, catalog, scratch)
    servers = listed_servers(file, user)
    for index, listed in enumerate(servers):
        show(f"Reading the servers: {listed.name}", index, len(servers))
        try:
            planner.add(listed)
        except CannotImport as reason:
            planner.plan.left.append((listed, str(reason)))
    return planner.plan


class _Planner:
    def __init__(self, file: ClientFile, user: UserFolders, catalog: Catalog, scratch: str) -> None:
        self.plan = ImportPlan()
        self._file = file
        self._user = user
        self._catalog = catalog
        self._scratch = scratch
        self._names = Names(catalog)
        self._records = records_in(catalog.entries)

    def add(self, listed: Listed) -> None:
        """Raises `CannotImport`."""
        draft = self._draft(listed)
        planned = self._imported_before(listed, draft) or self._twin(listed, draft) or self._new(listed, draft)
        planned.entries.append(listed)
        if planned not in self.plan.skills:
            self.plan.skills.append(planned)

    def _draft(self, listed: Listed) -> Draft:
        client = self._file.client
        words = client.command_of(listed.settings)
        if listed.name == "skillrack" or starts_skillrack(" ".join(words).split()):
            raise CannotImport("it is skillrack itself")
        if listed.is_off:
            raise CannotImport("it is switched off")

        workspace = self._catalog.config.workspace
        project = listed.project or workspace
        variables = Variables(client.variable_syntax, self._user, os.path.dirname(self._file.path), project)
        draft = translate(read_entry(listed.settings, client, variables), project, self._catalog)
        uses_workspace = any(is_within(path, workspace) for path in (*draft.read, *draft.write))
        if listed.project:
            draft.notes.append(f"It was for {listed.project} alone. As a skill it is wherever skillrack is.")
        elif uses_workspace and workspace not in str(listed.settings):
            draft.gaps.append(f"In the client it works on the open project. Here that is always {workspace}.")
        return draft

    def _imported_before(self, listed: Listed, draft: Draft) -> Planned | None:
        """The skill that was made from this entry, or from one just like it, as in another client."""
        origin = origin_of(self._file.path, listed)
        difference = None
        for folder, record in self._records.items():
            if record.entry != listed.name:
                continue
            found = self._difference(draft, record, folder)
            if found is None:
                return self._existing(folder, record, draft)
            if origin in record.origins:
                difference = found
        if difference:
            raise CannotImport(difference)
        return None

    def _difference(self, draft: Draft, record: Record, folder: str) -> str | None:
        """How an entry differs from what was imported, and what to do about that."""
        if draft.digest() != record.digest:
            return f"it has changed since it was imported. To import it afresh, delete {folder}"
        for token in draft.tokens:
            name = record.secrets.get(token.key, "")
            if token.value is not None and stored_value(name, self._catalog.config) != token.value:
                return (
                    f"it was imported as {folder}, but its {token.key} is not the one that is stored. If the client's "
                    f"is the right one, run: skillrack secret set {name}"
                )
        return None

    def _existing(self, folder: str, record: Record, draft: Draft) -> Planned:
        for planned in self.plan.skills:
            if planned.folder == folder:
                return planned
        entry = self._catalog.entries[folder]
        asked = entry.skill.manifest.permissions.network if entry.skill else record.hosts
        has_users_hosts = not set(asked) <= set(record.hosts)
        draft.hosts = list(asked)
        draft.are_hosts_settled = record.are_hosts_settled or has_users_hosts
        return Planned(entry.name, folder, draft, entries=[], record=record)

    def _twin(self, listed: Listed, draft: Draft) -> Planned | None:
        """The new skill of an entry that says the same for another project."""
        for planned in self.plan.skills:
            is_same = planned.entries[0].name == listed.name and planned.draft.digest() == draft.digest()
            if is_same and _token_values(planned.draft) == _token_values(draft):
                return planned
        return None

    def _new(self, listed: Listed, draft: Draft) -> Planned:
        config = self._catalog.config
        pinned = pin(draft.packages, draft.program, config, self._scratch) if draft.packages else None
        name = self._names.for_folder(listed.name, draft.subject)
        for token in draft.tokens:
            token.secret_name = self._names.for_secret(name, token)
        return Planned(name, self._names.path_for(name), draft, entries=[], pinned=pinned)


def _token_values(draft: Draft) -> dict[str, str | None]:
    return {token.key: token.value for token in draft.tokens}
