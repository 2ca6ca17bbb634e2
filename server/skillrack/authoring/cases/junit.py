import re
from xml.etree import ElementTree

from skillrack.authoring.cases.run import Verdict

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_xml(verdicts: list[Verdict]) -> str:
    """One suite for each skill. A case that could not be run is an error, and one that did not pass a failure."""
    root = ElementTree.Element("testsuites", _totals(verdicts))
    for skill in dict.fromkeys(verdict.case.skill for verdict in verdicts):
        own = [verdict for verdict in verdicts if verdict.case.skill == skill]
        suite = ElementTree.SubElement(root, "testsuite", _totals(own), name=skill)
        for verdict in own:
            case = verdict.case
            place = {"file": case.file, "line": str(case.line), "time": f"{verdict.seconds:.3f}"}
            element = ElementTree.SubElement(suite, "testcase", place, classname=skill, name=case.name)
            if verdict.failure:
                kind = "error" if case.fault else "failure"
                ElementTree.SubElement(element, kind, message=verdict.failure).text = verdict.failure
    ElementTree.indent(root)
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_IN_XML.sub("?", ElementTree.tostring(root, "unicode")) + "\n"
    )


def _totals(verdicts: list[Verdict]) -> dict[str, str]:
    errors = sum(bool(verdict.case.fault) for verdict in verdicts)
    failures = sum(bool(verdict.failure) for verdict in verdicts) - errors
    seconds = sum(verdict.seconds for verdict in verdicts)
    return {"tests": str(len(verdicts)), "failures": str(failures), "errors": str(errors), "time": f"{seconds:.3f}"}
