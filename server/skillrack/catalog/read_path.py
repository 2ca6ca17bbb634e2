"""Has one folder or file read by the kind that claims it. Whatever goes wrong there harms no other skill.

A kind is one way of writing a skill, such as a handler folder or a SKILL.md, and each has one of the `readers`.
"""

import logging
import os
from dataclasses import replace

from skillrack.config.source import Config
from skillrack.problems import Problem, ProblemError
from skillrack.skills.disk import Listings, Stamps
from skillrack.skills.read_result import ReadResult
from skillrack.skills.reader import Candidate, Readers

logger = logging.getLogger(__name__)


def read_path(
    path: str,
    category: str | None,
    earlier: dict[str, ReadResult],
    *,
    readers: Readers,
    listings: Listings,
    config: Config,
) -> dict[str, ReadResult]:
    """What a path holds, by location. `earlier` is what it held when it was last read.

    The one location is the path itself, unless it is a file of several skills. Each of those parts is FILE::FUNCTION.
    """
    result = ReadResult("", category)
    result.name_after(os.path.basename(path))
    was_skill = path in earlier and earlier[path].is_skill
    candidate = Candidate(path, listings, result, config, was_skill)
    if candidate.is_skill_folder:
        _stamp_folders(path, listings, result.stamps)
    try:
        reader = next(reader for reader in readers.values() if reader.claims(candidate))
        result.kind = reader.name
        result.skill = reader.read(candidate)
        if candidate.parts:
            return candidate.parts
    except ProblemError as error:
        result.problem = replace(error.problem, skill=result.name)
    except Exception as error:  # The load boundary: no folder may stop the others from loading.
        logger.exception("%s could not be read", path)
        result.problem = Problem(path, line=None, reason=f"could not be read: {error!r}", skill=result.name)

    # A warning can come before the skill's name is known.
    result.warnings = [replace(warning, skill=warning.skill or result.name) for warning in result.warnings]

    # While a file of several skills cannot be read, each keeps its location, and so its last good version.
    kept_parts = {}
    for location, earlier_result in earlier.items():
        if location != path:
            kept_parts[location] = replace(result, name=earlier_result.name, own_name=earlier_result.own_name)
    return kept_parts or {path: result}


def _stamp_folders(folder: str, listings: Listings, stamps: Stamps) -> None:
    """Record a skill's folder, and the subfolders in which the scan looked for other skills and found none.

    A file that comes or goes in one of them is then noticed, even if this skill's kind never looks there.
    """
    stamps[folder] = listings[folder].stamp
    for name in listings[folder].folders:
        path = os.path.join(folder, name)
        if not listings.has(path):
            continue
        subfolder = listings[path]
        if not subfolder.is_skill and subfolder.identity not in listings.off_limits:
            _stamp_folders(path, listings, stamps)
