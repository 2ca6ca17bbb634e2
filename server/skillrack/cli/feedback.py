"""`skillrack feedback`: lets the operator judge past searches, so that later ones rank better.

The searches come from the call log. A judgement is kept in the feedback file as a `Label`: a request, with the skills
that should answer it.
"""

from typing import Any

import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.lookup import load_catalog, read_log, skill_named
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json, print_table, print_text, short_query
from skillrack.config.source import Config, ConfigSource
from skillrack.search.labels import Label, add_labels, query_key

Search = dict[str, Any]
"""A past search: its `id` and `query`, the `skill` that was called next if any, that skill's `rank`, and a `count`."""


@click.command()
@click.argument("action", required=False, type=click.Choice(["accept", "correct", "dismiss"], case_sensitive=False))
@click.argument("words", nargs=-1, metavar="[ID]...")
@click.option("--all", "is_all", is_flag=True, help="Accept every pair, or dismiss everything.")
@click.option("--none", "is_none", is_flag=True, help="With correct: no skill should answer this request.")
@json_option
@config_options()
def feedback(
    source: ConfigSource, action: str | None, words: tuple[str, ...], is_all: bool, is_none: bool, as_json: bool
) -> None:
    """List searches with the skill that was called next, and judge them.

    \b
    accept ID...       that skill was right
    correct ID SKILL   this one would have been
    dismiss ID...      learn nothing from it
    """
    _check_flags(action, is_all=is_all, is_none=is_none)
    catalog = load_catalog(source)
    config = catalog.config
    # A search that has been judged can still be corrected.
    searches = _read_searches(catalog, with_judged=action == "correct")

    if action is None:
        _print_searches(searches, config, as_json=as_json)
    elif action == "correct":
        label = _corrected_label(words, searches, catalog, is_none=is_none)
        _save_labels([label], config, is_none=is_none, as_json=as_json)
    elif action == "dismiss":
        chosen = _chosen_searches(action, words, searches, is_all=is_all)
        _dismiss(chosen, config, as_json=as_json)
    else:
        if is_all:
            searches = [search for search in searches if search["skill"]]
        chosen = _chosen_searches(action, words, searches, is_all=is_all)
        _save_labels(_accepted_labels(chosen), config, is_none=False, as_json=as_json)


def _check_flags(action: str | None, *, is_all: bool, is_none: bool) -> None:
    misuses_none = is_none and action != "correct"
    misuses_all = is_all and action not in ("accept", "dismiss")
    if misuses_none or misuses_all:
        raise click.UsageError("--none goes with correct, and --all with accept or dismiss.")


def _read_searches(catalog: Catalog, *, with_judged: bool) -> list[Search]:
    """Read the searches that wait to be judged. One that led to a skill which is gone or hidden is left out."""
    from skillrack.search.feedback import pending, searches

    kept = []
    with read_log(catalog.config) as log:
        for search in pending(catalog.config, searches(log), with_judged=with_judged):
            if not search["skill"] or search["skill"] in catalog.visible:
                kept.append(search)
    return kept


def _chosen_searches(action: str, ids: tuple[str, ...], searches: list[Search], *, is_all: bool) -> list[Search]:
    """The searches with these ids or, with --all, every one."""
    if is_all and not ids:
        return searches
    if ids and not is_all:
        return [_search_with_id(search_id, searches) for search_id in ids]
    raise click.UsageError(f"Write: {action} ID..., or {action} --all.")


def _search_with_id(search_id: str, searches: list[Search]) -> Search:
    for search in searches:
        if search["id"] == search_id.lower():
            return search
    raise click.ClickException(f'Nothing waits under the id "{search_id}". `skillrack feedback` lists what does.')


def _corrected_label(words: tuple[str, ...], searches: list[Search], catalog: Catalog, *, is_none: bool) -> Label:
    """Make the label that `correct ID SKILL...` or `correct ID --none` asks for."""
    skill_names = words[1:]
    has_skills_or_none = bool(skill_names) != is_none  # One or the other, but not both.
    if not words or not has_skills_or_none:
        raise click.UsageError("Write: correct ID SKILL, or correct ID --none.")
    skills = [skill_named(name, catalog) for name in skill_names]
    for skill in skills:
        if skill.is_hidden:
            raise click.ClickException(f'No search finds "{skill.name}", since it has disable-model-invocation.')
    expected = tuple(skill.name for skill in skills)
    search = _search_with_id(words[0], searches)
    return Label(search["query"], expected)


def _accepted_labels(searches: list[Search]) -> list[Label]:
    """Label each request with the skill that it led to. A request that led to two skills expects either."""
    labels: dict[str, Label] = {}
    for search in searches:
        if not search["skill"]:
            search_id = search["id"]
            raise click.ClickException(f"{search_id} led to no skill. Use: correct {search_id} SKILL, or --none.")
        key = query_key(search["query"])
        expected: tuple[str, ...] = ()
        if key in labels:
            expected = labels[key].expected
        if search["skill"] not in expected:
            expected = (*expected, search["skill"])
        labels[key] = Label(search["query"], expected)
    return list(labels.values())


def _save_labels(labels: list[Label], config: Config, *, is_none: bool, as_json: bool) -> None:
    """Add labels to the feedback file, and report it."""
    if labels:
        add_labels(config.feedback_file, labels)
    if as_json:
        added = [{"query": label.query, "expected": label.expected} for label in labels]
        print_json({"added": added})
    elif is_none:
        print_text(f"Added {len(labels)} to {config.feedback_file}. It is a case for `skillrack eval`.")
    else:
        print_text(f"Added {len(labels)} to {config.feedback_file}. Searches use it from now on.")


def _dismiss(searches: list[Search], config: Config, *, as_json: bool) -> None:
    """Take searches off the list without learning from them, and report it."""
    from skillrack.search.feedback import dismiss

    ids = [search["id"] for search in searches]
    dismiss(config, ids)
    if as_json:
        print_json({"dismissed": ids})
    else:
        print_text(f"Dismissed {len(ids)}.")


def _print_searches(searches: list[Search], config: Config, *, as_json: bool) -> None:
    if as_json:
        print_json(searches)
        return
    if not searches:
        message = "No searches wait to be judged."
        if config.settings.log.record == "hash":
            message += ' With [log] record = "hash", none are kept.'
        print_text(message)
        return
    rows = []
    for search in searches:
        led_to = search["skill"] or "(nowhere)"
        rows.append([search["id"], short_query(search["query"]), led_to, search["rank"], search["count"]])
    print_table(["id", "request", "led to", "rank", "times"], rows)
    print_text("Next: skillrack feedback accept ID, correct ID SKILL, or dismiss ID.")
