from typing import Any

import click

from skillrack.cli.options import as_json, load_catalog, read_log, skill_named, with_source
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import Config, ConfigSource
from skillrack.search.labels import Label, add_labels, query_key

Item = dict[str, Any]


@click.command()
@click.argument("action", required=False, type=click.Choice(["accept", "correct", "dismiss"], case_sensitive=False))
@click.argument("words", nargs=-1, metavar="[ID]...")
@click.option("--all", "is_all", is_flag=True, help="Accept every pair, or dismiss everything.")
@click.option("--none", "is_none", is_flag=True, help="With correct: no skill should answer this request.")
@as_json
@with_source()
def feedback(
    source: ConfigSource, action: str | None, words: tuple[str, ...], is_all: bool, is_none: bool, as_json: bool
) -> None:
    """List searches with the skill that was called next, and judge them.

    \b
    accept ID...       that skill was right
    correct ID SKILL   this one would have been
    dismiss ID...      learn nothing from it
    """
    from skillrack.search.feedback import dismiss, pending, searches

    if (is_none and action != "correct") or (is_all and action not in ("accept", "dismiss")):
        raise click.UsageError("--none goes with correct, and --all with accept or dismiss.")
    catalog = load_catalog(source)
    config = catalog.config
    with read_log(config) as log:
        items = [
            item
            for item in pending(config, searches(log), with_judged=action == "correct")
            if not item["skill"] or item["skill"] in catalog.skills
        ]
    if action is None:
        _show(items, config, as_json)
        return
    if action == "correct":
        if not words or bool(words[1:]) == is_none:
            raise click.UsageError("Write: correct ID SKILL, or correct ID --none.")
        names = tuple(skill_named(name, catalog).name for name in words[1:])
        labels = [Label(_item(words[0], items)["query"], names)]
    elif bool(words) == is_all:
        raise click.UsageError(f"Write: {action} ID..., or {action} --all.")
    elif action == "dismiss":
        ids = [_item(word, items)["id"] for word in words] or [item["id"] for item in items]
        dismiss(config, ids)
        if as_json:
            say_json({"dismissed": ids})
        else:
            say(f"Dismissed {len(ids)}.")
        return
    else:
        labels = _labels([_item(word, items) for word in words] or [item for item in items if item["skill"]])
    if labels:
        add_labels(config.feedback_file, labels)
    if as_json:
        say_json({"added": [{"query": label.query, "expected": label.expected} for label in labels]})
    else:
        effect = "It is a case for `skillrack eval`." if is_none else "Searches use it from now on."
        say(f"Added {len(labels)} to {config.feedback_file}. {effect}")


def _item(word: str, items: list[Item]) -> Item:
    for item in items:
        if item["id"] == word.lower():
            return item
    raise click.ClickException(f'Nothing waits under the id "{word}". `skillrack feedback` lists what does.')


def _labels(items: list[Item]) -> list[Label]:
    """A request that led to two skills expects either."""
    labels: dict[str, Label] = {}
    for item in items:
        if not item["skill"]:
            raise click.ClickException(f"{item['id']} led to no skill. Use: correct {item['id']} SKILL, or --none.")
        known = labels.get(key := query_key(item["query"]))
        labels[key] = Label(item["query"], tuple(dict.fromkeys([*(known.expected if known else ()), item["skill"]])))
    return list(labels.values())


def _show(items: list[Item], config: Config, as_json: bool) -> None:
    if as_json:
        say_json(items)
    elif not items:
        is_blind = config.settings.log.record == "hash"
        say("No searches wait to be judged." + ' With [log] record = "hash", none are kept.' * is_blind)
    else:
        rows = (
            [
                item["id"],
                " ".join(item["query"].split())[:100],
                item["skill"] or "(nowhere)",
                item["rank"],
                item["count"],
            ]
            for item in items
        )
        say_table(["id", "request", "led to", "rank", "times"], rows)
        say("Next: skillrack feedback accept ID, correct ID SKILL, or dismiss ID.")
