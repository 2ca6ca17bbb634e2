"""Makes a checked copy of a source's skill, from which it can be shown, compared and put in place."""

import contextlib
import os
import tempfile
from dataclasses import dataclass

from skillrack.config.source import Config
from skillrack.paths import is_within
from skillrack.problems import SourceError
from skillrack.skills.skill import Skill
from skillrack.sources.fetch import Checkout, fetch
from skillrack.sources.folders import content_hash, copy_files, files_to_copy, outward_link, put_in_place
from skillrack.sources.lock import Locked, folder_of, record
from skillrack.sources.offers import Offer, offers_in
from skillrack.sources.progress import ShowProgress
from skillrack.sources.source import parse_source


@dataclass(frozen=True)
class Staged:
    """A skill that loads, in a folder of our own. What the user is shown is what they will get."""

    skill: Skill
    nested: list[Offer]
    """The skills in its subfolders."""
    locked: Locked
    """Its entry for the lock."""

    def install(self, config: Config) -> None:
        """Put it in the skills folder, and record it."""
        put_in_place(self.skill.folder, folder_of(self.skill.name, config))
        record(self.skill.name, self.locked, config)


def stage(offer: Offer, checkout: Checkout, scratch: str, config: Config) -> Staged:
    """Copy an offer to somewhere below `scratch`. Raises `SourceError` if it is refused, or does not load."""
    try:
        skill, nested = _checked_copy(offer, checkout, scratch, config)
    except SourceError as error:
        raise SourceError(f"{offer.name} cannot be used. {error}") from None
    locked = Locked(
        source=checkout.source.for_lock(config.base),
        ref=checkout.ref,
        commit=checkout.commit,
        path=offer.path,
        hash=content_hash(skill.folder),
    )
    return Staged(skill, nested, locked)


class Restager:
    """Stages skills that have been added before. Each source is fetched once, however many come from it."""

    def __init__(self, scratch: str, config: Config) -> None:
        self._scratch = scratch
        self._config = config
        self._fetched: dict[tuple[str, str | None], tuple[Checkout, list[Offer]]] = {}

    def latest(self, name: str, locked: Locked, progress: ShowProgress) -> Staged:
        """The skill as its source has it now. Raises `SourceError`."""
        return self._stage(name, locked, locked.ref, progress)

    def as_locked(self, name: str, locked: Locked, progress: ShowProgress) -> Staged:
        """The skill with the very files that were added. Raises `SourceError`."""
        if locked.commit:
            with contextlib.suppress(SourceError):
                staged = self._stage(name, locked, locked.commit, progress)
                if staged.locked.hash == locked.hash:
                    return staged
        # The commit can be gone, and a folder can have had changes on top of it.
        staged = self.latest(name, locked, progress)
        if staged.locked.hash == locked.hash:
            return staged
        advice = f"To see them, run: skillrack update {name}"
        raise SourceError(f"The files in {locked.source} do not have the hash in the lock. {advice}")

    def _stage(self, name: str, locked: Locked, ref: str | None, progress: ShowProgress) -> Staged:
        if (locked.source, ref) not in self._fetched:
            checkout = fetch(parse_source(locked.source, self._config.base), ref, self._scratch, progress)
            self._fetched[locked.source, ref] = checkout, offers_in(checkout.root, self._config)
        checkout, offers = self._fetched[locked.source, ref]
        return stage(_offer_for(name, locked, offers), checkout, self._scratch, self._config)


def _offer_for(name: str, locked: Locked, offers: list[Offer]) -> Offer:
    """An added skill among its source's present offers, where it may have been moved."""
    candidates = [offer for offer in offers if offer.name == name or offer.path == locked.path]
    if not candidates:
        raise SourceError(f"{locked.source} no longer has a skill {name}.")
    offer = min(candidates, key=lambda offer: (offer.path != locked.path, offer.name != name))
    if offer.name != name and not offer.problem:
        raise SourceError(f"It is now called {offer.name}. Remove it, and add that.")
    return offer


def _checked_copy(offer: Offer, checkout: Checkout, scratch: str, config: Config) -> tuple[Skill, list[Offer]]:
    """The copy as a skill, and the skills inside it."""
    for link in checkout.outward_links:
        if is_within(link, offer.folder):
            raise outward_link(os.path.basename(link))
    for own_path in (config.file, *config.roots):
        if is_within(os.path.realpath(own_path), os.path.realpath(offer.folder)):
            raise SourceError(f"Its folder holds {own_path}, which must not be copied into a skill.")
    if any(is_within(os.path.realpath(offer.folder), os.path.realpath(root)) for root in config.roots):
        raise SourceError(f"It is in a skills folder already. To grant it, run: skillrack grant {offer.name}")
    files = files_to_copy(offer.folder, checkout.root)
    if offer.problem:
        raise SourceError(f"It does not load: {str(offer.problem).replace(checkout.root + os.sep, '')}")

    root = tempfile.mkdtemp(dir=scratch)
    copy_files(files, os.path.join(root, offer.name))
    copies = offers_in(root, config)
    for copy in copies:
        if copy.path == offer.name and copy.skill and not copy.problem:
            return copy.skill, [other for other in copies if other is not copy]
    raise SourceError("It does not load once it is taken out of the source.")
