"""`skillrack find`: runs the search that a client gets from find_skills, and explains the ranking.

The result is the one that a client is sent. Its `skills` are cards: dicts with a skill's name, description and so on.
"""

from typing import TYPE_CHECKING, Any

import anyio
import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_table, print_text
from skillrack.cli.stderr_log import logging_to_stderr
from skillrack.config.source import ConfigSource
from skillrack.problems import printable
from skillrack.search.texts import name_and_title

if TYPE_CHECKING:
    from skillrack.search.find_skills import Found


@click.command()
@click.argument("query", nargs=-1)
@click.option("--category", default="", metavar="NAME", help="Only skills in this category.")
@click.option("--limit", type=click.IntRange(1, 1000), help="How many to show. Default: 5.")
@json_option
@config_options()
def find(source: ConfigSource, query: tuple[str, ...], category: str, limit: int | None, as_json: bool) -> None:
    """Search as find_skills does, and show the reasons for each rank."""
    catalog = load_catalog(source)
    found = _search(catalog, query=printable(" ".join(query)), category=category, limit=limit)
    if as_json:
        print_json(_result_with_reasons(found))
    else:
        _print_result(found, has_category=bool(category.strip()))


def _search(catalog: Catalog, *, query: str, category: str, limit: int | None) -> "Found":
    """Search as the local user. With no query, the result lists skills or categories and has no ranking."""
    from skillrack.platforms.certificates import shared_certificates
    from skillrack.policy.principal import LOCAL
    from skillrack.search.find_skills import find_skills
    from skillrack.search.index import Index

    index = Index()

    async def search() -> "Found":
        if query.strip():
            await index.wait_until_ready(catalog)
        return await find_skills(catalog, index, catalog.problems, LOCAL, query=query, category=category, limit=limit)

    with logging_to_stderr(), shared_certificates(catalog.config.state):
        found = anyio.run(search)
        index.close()
    return found


def _result_with_reasons(found: "Found") -> dict[str, Any]:
    """The result that a client would get, with the reasons for each skill's rank added."""
    if found.ranking:
        for card, hit in zip(found.data["skills"], found.ranking.hits, strict=False):
            card["reasons"] = hit.to_json()
    return found.data


def _print_result(found: "Found", *, has_category: bool) -> None:
    """Print the ranking. Without one, print the skills that were listed, or else the categories."""
    result = found.data
    if found.ranking:
        shown_hits = found.ranking.hits[: len(result["skills"])]
        for rank, hit in enumerate(shown_hits, start=1):
            print_text(f"{rank}. {name_and_title(hit.skill)}  {hit.skill.headline}")
            print_text(f"   score {hit.score:.2f}: {hit.reasons()}")
        print_text(result.get("ask") or "Confident.")  # An unsure search has a question to `ask` the user.
    elif result["skills"]:
        _print_skills(result)
    elif has_category:
        print_text(result["next"])  # It says that there is no such category.
    else:
        _print_categories(result)
    for problem in result.get("problems", ()):
        print_text(f"Not loaded: {problem['file']}: {problem['reason']}")


def _print_skills(result: dict[str, Any]) -> None:
    rows = []
    for card in result["skills"]:
        first_line = card["description"].partition("\n")[0]
        rows.append([card["name"], first_line])
    print_table(["skill", "description"], rows)
    print_text(f"{len(rows)} of {result['total']}.")


def _print_categories(result: dict[str, Any]) -> None:
    counts = {**result["categories"], "uncategorized": result["uncategorized"]}
    rows = [[category, count] for category, count in counts.items() if count]
    print_table(["category", "skills"], rows)
