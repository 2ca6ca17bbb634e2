"""`skillrack stats`: sums up the call log by skill and version.

A fallback is a time that a request did not go straight through: the user had to be asked, the name was unknown, or a
search was unsure or found no fit. "trigger" is the share of searches, among those judged with `skillrack feedback`,
that led to a right skill.
"""

from typing import Any

import click

from skillrack.cli.lookup import read_log
from skillrack.cli.options import config_options, json_option, principal_option, time_range_options
from skillrack.cli.output import print_json, print_table, print_text
from skillrack.cli.titles import SkillLabels, logged_name
from skillrack.config.source import ConfigSource

FIGURE_HEADINGS = ["calls", "arguments pass", "success", "fallbacks", "trigger", "p50 ms", "p95 ms", "cancelled"]


@click.command()
@click.argument("name", required=False)
@click.option("--skill", metavar="NAME", help="The same as NAME.")
@principal_option
@click.option("--by-principal", is_flag=True, help="A row for each principal, and not for each skill.")
@time_range_options
@json_option
@config_options()
def stats(
    source: ConfigSource,
    name: str | None,
    skill: str | None,
    principal: str | None,
    by_principal: bool,
    since: float | None,
    until: float | None,
    as_json: bool,
) -> None:
    """Show calls, pass rates, fallbacks and latency, by skill and version."""
    from skillrack.reports.stats import by_principals, statistics
    from skillrack.store.reader import CallFilter

    config = source.load()
    where = CallFilter(skill=logged_name(name or skill, source), principal=principal, since=since, until=until)
    with read_log(config) as log:
        report = statistics(log, where, config)
        if by_principal:
            report["principals"] = by_principals(log, where)

    if as_json:
        print_json(report)
    elif report.get("principals"):
        rows = [[figures["principal"], *figure_cells(figures)] for figures in report["principals"]]
        print_table(["principal", *FIGURE_HEADINGS], rows)
    elif report["total"]["calls"]:
        _print_report(report, SkillLabels(source))
    else:
        print_text("No such calls are recorded.")


def _print_report(report: dict[str, Any], labels: SkillLabels) -> None:
    """Print a row for each version of each skill and one for the total, and then what the fallbacks were."""
    rows = []
    for figures in report["skills"]:
        rows.append([labels.of(figures["skill"]), figures["version"], *figure_cells(figures)])
    rows.append(["(all)", "", *figure_cells(report["total"])])
    print_table(["skill", "version", *FIGURE_HEADINGS], rows)

    fallbacks = report["total"]["fallbacks"]
    print_text(
        f"\nFallbacks: {fallbacks['clarifications']} clarifications, {fallbacks['unknown_names']} unknown names, "
        f"{fallbacks['no_fit']} searches with no fit, {fallbacks['unsure']} unsure searches."
    )
    if report["unknown_names"]:
        counts = [f"{name!r} {count}" for name, count in report["unknown_names"].items()]
        print_text(f"Unknown names: {', '.join(counts)}.")


def figure_cells(figures: dict[str, Any]) -> list[object]:
    """The cells of one table row, under `FIGURE_HEADINGS`."""
    return [
        figures["calls"],
        _format_or_dash(figures["argument_pass_rate"], ".1%"),
        _format_or_dash(figures["success_rate"], ".1%"),
        sum(figures["fallbacks"].values()),
        _format_or_dash(figures["trigger_accuracy"], ".1%"),
        _format_or_dash(figures["p50_ms"], ".1f"),
        _format_or_dash(figures["p95_ms"], ".1f"),
        figures["cancelled"],
    ]


def _format_or_dash(number: float | None, format_spec: str) -> str:
    if number is None:
        return "-"
    return format(number, format_spec)
