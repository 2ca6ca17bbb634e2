from typing import TYPE_CHECKING

import anyio
import click

from skillrack.cli.options import as_json, load_catalog, with_source
from skillrack.cli.output import logging_to_stderr, say, say_json, say_table
from skillrack.config.source import ConfigSource
from skillrack.problems import printable

if TYPE_CHECKING:
    from skillrack.search.find_skills import Found


@click.command()
@click.argument("query", nargs=-1)
@click.option("--category", default="", metavar="NAME", help="Only skills in this category.")
@click.option("--limit", type=click.IntRange(1, 1000), help="How many to show. Default: 5.")
@as_json
@with_source()
def find(source: ConfigSource, query: tuple[str, ...], category: str, limit: int | None, as_json: bool) -> None:
    """Search as find_skills does, and show the reasons for each rank."""
    from skillrack.policy.principal import LOCAL
    from skillrack.search.find_skills import find_skills
    from skillrack.search.index import Index

    catalog, index, text = load_catalog(source), Index(), printable(" ".join(query))

    async def search() -> "Found":
        if text.strip():
            await index.complete(catalog)
        return await find_skills(catalog, index, catalog.problems, LOCAL, query=text, category=category, limit=limit)

    with logging_to_stderr():
        found = anyio.run(search)
        index.close()
    data = found.data
    hits = found.ranking.hits[: len(data["skills"])] if found.ranking else []
    if as_json:
        for card, hit in zip(data["skills"], hits, strict=False):
            card["reasons"] = hit.to_json()
        say_json(data)
        return
    for rank, hit in enumerate(hits, 1):
        say(f"{rank}. {hit.skill.name}  {hit.skill.headline}\n   score {hit.score:.2f}: {hit.reasons()}")
    if found.ranking:
        say(data.get("ask") or "Confident.")
    elif data["skills"]:
        say_table(
            ["skill", "description"],
            ([each["name"], each["description"].partition("\n")[0]] for each in data["skills"]),
        )
        say(f"{len(data['skills'])} of {data['total']}.")
    elif category.strip():
        say(data["next"])
    else:
        counts = {**data["categories"], "uncategorized": data["uncategorized"]}
        say_table(["category", "skills"], (each for each in counts.items() if each[1]))
    for problem in data.get("problems", ()):
        say(f"Not loaded: {problem['file']}: {problem['reason']}")
