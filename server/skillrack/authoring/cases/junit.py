"""Writes the results of `skillrack test`, one `Verdict` for each case, as JUnit XML, which CI systems can show."""

import re
from xml.etree import ElementTree

from skillrack.authoring.cases.run import Verdict

_DECLARATION = '<?xml version="1.0" encoding="utf-8"?>'
_NOT_ALLOWED_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(verdicts: list[Verdict]) -> str:
    """Return a report with one suite for each skill.

    A case that could not be run (it has a `fault`) is an error, and one that did not pass is a failure.
    """
    by_skill: dict[str, list[Verdict]] = {}
    for verdict in verdicts:
        by_skill.setdefault(verdict.case.skill, []).append(verdict)
    root = ElementTree.Element("testsuites", _totals(verdicts))
    for skill, skill_verdicts in by_skill.items():
        suite = ElementTree.SubElement(root, "testsuite", _totals(skill_verdicts), name=skill)
        for verdict in skill_verdicts:
            suite.append(_testcase(verdict))
    ElementTree.indent(root)
    body = _NOT_ALLOWED_IN_XML.sub("?", ElementTree.tostring(root, "unicode"))
    return f"{_DECLARATION}\n{body}\n"


def _testcase(verdict: Verdict) -> ElementTree.Element:
    case = verdict.case
    attributes = {
        "file": case.file,
        "line": str(case.line),
        "time": f"{verdict.seconds:.3f}",
        "classname": case.skill,
        "name": case.name,
    }
    testcase = ElementTree.Element("testcase", attributes)
    if verdict.failure:
        tag = "error" if case.fault else "failure"
        detail = ElementTree.SubElement(testcase, tag, message=verdict.failure)
        detail.text = verdict.failure
    return testcase


def _totals(verdicts: list[Verdict]) -> dict[str, str]:
    """Return the attributes that sum up a suite."""
    errors = 0
    failures = 0
    for verdict in verdicts:
        if verdict.case.fault:
            errors += 1
        elif verdict.failure:
            failures += 1
    seconds = sum(verdict.seconds for verdict in verdicts)
    return {"tests": str(len(verdicts)), "failures": str(failures), "errors": str(errors), "time": f"{seconds:.3f}"}
