from typing import Any

import click

from skillrack.cli.options import as_json, read_log, with_source, with_times
from skillrack.cli.output import say, say_json, say_table
from skillrack.config.source import ConfigSource

HEADINGS = ["calls", "arguments pass", "success", "fallbacks", "trigger", "p50 ms", "p95 ms"]


@click.command()
@click.argument("name", required=False)
@click.option("--skill", metavar="NAME", help="The same as NAME.")
@with_times
@as_json
@with_source()
def stats(
    source: ConfigSource, name: str | None, skill: str | None, since: float | None, until: float | None, as_json: bool
) -> None:
    """Show calls, pass rates, fallbacks and latency, by skill and version."""
    from skillrack.reports.stats import statistics
    from skillrack.store.reader import Where

    config = source.load()
    with read_log(config) as log:
        report = statistics(log, Where(name or skill, since=since, until=until), config)
    if as_json:
        say_json(report)
    elif not report["total"]["calls"]:
        say("No such calls are recorded.")
    else:
        rows = [[each["skill"], each["version"], *cells(each)] for each in report["skills"]]
        say_table(["skill", "version", *HEADINGS], [*rows, ["(all)", "", *cells(report["total"])]])
        say(
            "\nFallbacks: {clarifications} clarifications, {unknown_names} unknown names, {no_fit} searches with "
            "no fit, {unsure} unsure searches.".format(**report["total"]["fallbacks"])
        )
        if report["unknown_names"]:
            say(f"Unknown names: {', '.join(f'{name!r} {count}' for name, count in report['unknown_names'].items())}.")


def cells(figures: dict[str, Any]) -> list[object]:
    def shown(key: str, form: str) -> str:
        return "-" if figures[key] is None else format(figures[key], form)

    rates = (shown(key, ".1%") for key in ("argument_pass_rate", "success_rate"))
    times = (shown(key, ".1f") for key in ("p50_ms", "p95_ms"))
    return [figures["calls"], *rates, sum(figures["fallbacks"].values()), shown("trigger_accuracy", ".1%"), *times]
