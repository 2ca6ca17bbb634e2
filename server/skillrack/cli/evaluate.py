import json
import os
import sys
from typing import Any

import anyio
import click

from skillrack import jsontext, limits
from skillrack.catalog.catalog import Catalog
from skillrack.cli.options import as_json, load_catalog, with_source
from skillrack.cli.output import logging_to_stderr, say, say_json, say_table
from skillrack.config.source import ConfigSource
from skillrack.files import replace_text
from skillrack.models import Model
from skillrack.problems import BadValue, Problem, ProblemError, read_text
from skillrack.search.labels import Label, query_key, read_labels

_SHOWN = 20


class _EarlierCase(Model):
    query: str
    expected: list[str]
    checks: dict[str, bool]


@click.command("eval")
@click.argument("file", required=False)
@click.option("--baseline", metavar="FILE", help="Exit with 1 if a case that passed there fails now.")
@click.option("--save", metavar="FILE", help="Write a baseline, unless there is a regression.")
@click.option("--trace", is_flag=True, help="Show every stage of every case.")
@click.option("--no-model", is_flag=True, help="Extract arguments by rules, though the config names a model.")
@click.option("--without-feedback", is_flag=True, help="Rank without the accepted examples.")
@as_json
@with_source()
def evaluate(
    source: ConfigSource,
    file: str | None,
    baseline: str | None,
    save: str | None,
    trace: bool,
    no_model: bool,
    without_feedback: bool,
    as_json: bool,
) -> None:
    """Score routing on the JSON Lines cases in FILE, by default the accepted feedback. No skill runs."""
    from skillrack.search.scoring import regressions, summary

    catalog = load_catalog(source)
    if not file and not os.path.exists(catalog.config.feedback_file):
        raise click.UsageError("Give a FILE of cases: no feedback has been accepted yet.")
    file = file or catalog.config.feedback_file
    if not (labels := read_labels(file)):
        raise ProblemError(Problem(file, None, "there are no cases in it."))
    if "" in (baseline, save):
        raise click.UsageError("--baseline and --save need a file's name, and it is empty.")
    if save and os.path.exists(save) and os.path.getsize(save):
        _read_baseline(save, "this is no baseline, so it is not overwritten. Give --save another name.")
    earlier = (
        _read_baseline(baseline, "this is no baseline. Make one with `skillrack eval --save`.") if baseline else None
    )
    with logging_to_stderr():
        cases = anyio.run(_score_all, labels, catalog, not no_model, not without_feedback)
    lost = [] if earlier is None else regressions(cases, earlier)
    if lost is None:
        raise click.ClickException(f"{baseline} has none of the cases in {file}. Make a new one with --save.")
    gone = {query_key(case["query"]) for case in earlier or ()} - {query_key(label.query) for label in labels}
    report = {**summary(cases), "regressions": lost, "removed": len(gone), "cases": cases}
    if as_json:
        say_json(report)
    else:
        _say_report(report, is_traced=trace)
    if save and not lost:
        lines = (
            json.dumps({key: case[key] for key in _EarlierCase.model_fields}, ensure_ascii=False) for case in cases
        )
        replace_text(save, '{"cases": [\n' + ",\n".join(lines) + "\n]}\n")
    sys.exit(1 if lost else 0)


async def _score_all(labels: list[Label], catalog: Catalog, uses_model: bool, learns: bool) -> list[dict[str, Any]]:
    from skillrack.search.ask.model import configured
    from skillrack.search.index import Index
    from skillrack.search.scoring import score

    index, model = Index(learns=learns), configured(catalog.config) if uses_model else None
    try:
        if await index.complete(catalog):
            raise click.ClickException("Nothing was scored, since the config asks for semantic search.")
        return [await score(label, catalog, index, model) for label in labels]
    finally:
        index.close()


def _read_baseline(file: str, otherwise: str) -> list[dict[str, Any]]:
    try:
        cases = jsontext.decode(read_text(file, 8 * limits.CASES_BYTES))["cases"]
        return [
            _EarlierCase.checked({key: each[key] for key in _EarlierCase.model_fields}).model_dump() for each in cases
        ]
    except (ValueError, LookupError, TypeError, BadValue):
        raise ProblemError(Problem(file, None, otherwise)) from None


def _say_report(report: dict[str, Any], *, is_traced: bool) -> None:
    cases, lost = report["cases"], {each["line"] for each in report["regressions"]}
    failed = sorted((case for case in cases if case["failed_at"]), key=lambda case: case["line"] not in lost)
    for case in cases if is_traced else failed[:_SHOWN]:
        say(
            f"line {case['line']}: {' '.join(case['query'].split())[:100]} -> {' or '.join(case['expected']) or 'none'}"
        )
        for step in case["trace"]:
            if is_traced or not step["ok"]:
                say(f"  {'ok  ' if step['ok'] else 'FAIL'} {step['stage']}: {step['detail']}")
    if len(failed) > _SHOWN and not is_traced:
        say(f"And {len(failed) - _SHOWN} more. --trace shows all.")
    if report["confusions"]:
        say()
        rows = ([each["expected"] or "none", each["got"], each["count"]] for each in report["confusions"][:_SHOWN])
        say_table(["expected", "got", "times"], rows)
    say()
    for check, count in report["counts"].items():
        if count["of"]:
            say(f"{check}: {report[check]:.1%} ({count['passed']} of {count['of']})")
    if report["extraction"] is not None:
        say("arguments: {right} right, {missed} missed, {wrong} wrong".format(**report["arguments"]))
    if troubles := list(filter(None, (case.get("extraction", {}).get("trouble") for case in cases))):
        say(f"The model was of no use in {len(troubles)} of the cases, where rules stood in: {troubles[0]}.")
    if taught := sum(case["is_example"] for case in cases):
        say(f"Examples in the index, which flatter the score: {taught} of the cases.")
    if report["removed"]:
        say(f"Cases in the baseline that are no longer in the file: {report['removed']}.")
    for each in report["regressions"]:
        say(f"Regression on line {each['line']}: lost {', '.join(each['lost'])}.")
