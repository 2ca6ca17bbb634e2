"""`skillrack eval`: scores how well requests are routed to skills, and compares the score with a baseline.

A case is a request with the skills that should answer it. It is a `Label` as read from the file, and a dict once it is
scored. A baseline is a saved run. A regression is a case that fails a check which it passed in the baseline.
"""

import os
import sys
from functools import partial
from typing import Any

import anyio
import click

from skillrack.catalog.catalog import Catalog
from skillrack.cli.evaluate_baseline import check_overwritable, read_baseline, write_baseline
from skillrack.cli.evaluate_report import print_report
from skillrack.cli.lookup import load_catalog
from skillrack.cli.options import config_options, json_option
from skillrack.cli.output import print_json
from skillrack.cli.stderr_log import logging_to_stderr
from skillrack.config.source import Config, ConfigSource
from skillrack.problems import Problem, ProblemError
from skillrack.search.labels import Label, query_key, read_labels


@click.command("eval")
@click.argument("file", required=False)
@click.option("--baseline", metavar="FILE", help="Exit with 1 if a case that passed there fails now.")
@click.option("--save", metavar="FILE", help="Write a baseline, unless there is a regression.")
@click.option("--trace", is_flag=True, help="Show every stage of every case.")
@click.option("--no-model", is_flag=True, help="Use the search and rules alone, though the config names a model.")
@click.option("--without-feedback", is_flag=True, help="Rank without the accepted examples.")
@json_option
@config_options()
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
    from skillrack.platforms.certificates import shared_certificates
    from skillrack.search.summary import regressions, summary

    catalog = load_catalog(source)
    file = file or _feedback_file(catalog.config)
    labels = _read_cases(file)
    if baseline == "" or save == "":
        raise click.UsageError("--baseline and --save need a file's name, and it is empty.")
    if save:
        check_overwritable(save)
    baseline_cases = read_baseline(baseline) if baseline else []

    score_cases = partial(_score_cases, labels, catalog, uses_model=not no_model, uses_feedback=not without_feedback)
    with logging_to_stderr(), shared_certificates(catalog.config.state):
        cases = anyio.run(score_cases)
    regressed = regressions(cases, baseline_cases) if baseline else []
    if regressed is None:  # No case is in both, so nothing could be compared.
        raise click.ClickException(f"{baseline} has none of the cases in {file}. Make a new one with --save.")

    removed_count = _count_removed(baseline_cases, labels)
    report = {**summary(cases), "regressions": regressed, "removed": removed_count, "cases": cases}
    if as_json:
        print_json(report)
    else:
        print_report(report, trace=trace)
    if regressed:
        sys.exit(1)
    if save:
        write_baseline(save, cases)


def _feedback_file(config: Config) -> str:
    """The file of accepted feedback, which must exist."""
    if not os.path.exists(config.feedback_file):
        raise click.UsageError("Give a FILE of cases: no feedback has been accepted yet.")
    return config.feedback_file


def _read_cases(file: str) -> list[Label]:
    labels = read_labels(file)
    if not labels:
        raise ProblemError(Problem(file, None, "there are no cases in it."))
    return labels


async def _score_cases(
    labels: list[Label], catalog: Catalog, *, uses_model: bool, uses_feedback: bool
) -> list[dict[str, Any]]:
    """Route each labelled request, and return which checks it passed."""
    from skillrack.search.ask.model import configured_model
    from skillrack.search.index import Index
    from skillrack.search.scoring import score

    index = Index(learns=uses_feedback)
    model = configured_model(catalog.config) if uses_model else None
    try:
        semantic_search_failure = await index.wait_until_ready(catalog)
        if semantic_search_failure:
            raise click.ClickException("Nothing was scored, since the config asks for semantic search.")
        return [await score(label, catalog, index, model) for label in labels]
    finally:
        index.close()


def _count_removed(baseline_cases: list[dict[str, Any]], labels: list[Label]) -> int:
    """How many of the baseline's requests are no longer among the cases."""
    earlier_queries = {query_key(case["query"]) for case in baseline_cases}
    current_queries = {query_key(label.query) for label in labels}
    return len(earlier_queries - current_queries)
