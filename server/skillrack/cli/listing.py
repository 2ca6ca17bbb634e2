from typing import Any

import click

from skillrack.cli.options import as_json, skill_named, with_source
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import Source
from skillrack.load.catalog import Catalog
from skillrack.load.faults import known_fault
from skillrack.load.skill import Skill
from skillrack.load.survey import survey
from skillrack.policy.exposure import exposures
from skillrack.policy.grants import access_of


@click.command("list")
@click.argument("name", required=False)
@as_json
@with_source()
def list_skills(source: Source, name: str | None, as_json: bool) -> None:
    """Show the skills, or one in full, and what failed to load. No skill code runs."""
    catalog = Catalog.first(survey(source))
    skills = [skill_named(name, catalog)] if name else list(catalog.skills.values())
    faults = {skill: fault for skill in skills if (fault := known_fault(catalog.config.state, skill))}
    found = (*catalog.problems, *faults.values(), *exposures(catalog))
    problems = [each for each in found if not name or each.skill == name]
    warnings = [each for each in catalog.warnings if not name or each.skill == name]
    entries = [_entry(skill, catalog, skill in faults) for skill in skills]
    if as_json:
        notes = {"problems": problems, "warnings": warnings}
        say_json({"skills": entries, **{key: [each.to_json() for each in found] for key, found in notes.items()}})
        return
    if name:
        say_json(entries[0])
    elif entries:
        columns = ("name", "version", "category", "status")
        rows = (
            [*(entry[column] for column in columns), skill.manifest.description.partition("\n")[0][:200]]
            for entry, skill in zip(entries, skills, strict=True)
        )
        say_table([*columns, "description"], rows)
    else:
        say(f"No skills in {', '.join(catalog.config.roots)}. `skillrack new NAME` makes one.")
    for label, notices in (("error", problems), ("warning", warnings)):
        for problem in notices:
            say(f"{label}: {problem}")


def _entry(skill: Skill, catalog: Catalog, is_faulty: bool) -> dict[str, Any]:
    access = access_of(skill, catalog)
    return {
        **skill.summary(),
        "folder": skill.folder,
        "owner": skill.manifest.owner,
        "status": "broken"
        if is_faulty
        else "refused"
        if access.refused
        else "needs grant"
        if access.lacks
        else "ready",
        "permissions": skill.manifest.permissions.to_json(),
        "dependencies": list(skill.code.requirements.packages) if skill.code.requirements else [],
        "not_granted": access.missing.to_json(),
    }
