"""The report as JUnit XML: a test case for each run, one for the cost limit, and an error for each bad input."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from dashboard.text import SECOND_NS
from fanout.report import Verdict
from fanwatch.check.gate import Checked, Result
from fanwatch.terminal import plain

_NOT_XML = re.compile("[\ufffe\uffff]")  # `plain` spells out the other characters that XML forbids


def to_junit(result: Result) -> bytes:
    suites = Element("testsuites", name="fanwatch")
    suite = SubElement(suites, "testsuite", name="fanwatch check")
    for run in result.runs:
        _add_run(suite, run)
    if result.max_cost is not None:
        case = SubElement(suite, "testcase", classname="fanwatch", name="cost per verified outcome")
        if failure := result.cost_failure:
            SubElement(case, "failure", type="max_cost", message=failure)
    for number, problem in enumerate(result.problems, 1):
        case = SubElement(suite, "testcase", classname="fanwatch", name=f"input problem {number}")
        SubElement(case, "error", type="unusable_input", message=_text(problem))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (suites, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
    indent(suites)
    document: bytes = tostring(suites, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _add_run(suite: Element, run: Checked) -> None:
    case = SubElement(
        suite,
        "testcase",
        classname=_text(f"{run.service}.{run.task}"),
        name=_text(run.run_id),
        time=f"{run.duration_ns / SECOND_NS:.3f}",
    )
    if run.verdict is Verdict.AUDIT_ERROR:
        detail = SubElement(case, "error", type=run.verdict, message=_text(run.summary))
    elif run.causes:
        detail = SubElement(case, "failure", type=run.causes[0], message=_text(run.summary))
    else:
        detail = SubElement(case, "system-out")
    findings = (f"{finding.severity} {finding.rule}: {finding.message}" for finding in run.findings)
    detail.text = "\n".join(map(_text, [f"{run.verdict}: {run.summary}", *findings]))


def _text(text: str) -> str:
    return _NOT_XML.sub("\ufffd", plain(text))
