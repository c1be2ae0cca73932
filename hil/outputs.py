"""A run's files: JUnit XML, a candump capture and the HTML report. Each is whole or absent."""

import re
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

from hil.result import Result, Verdict
from hil.wire import Message
from hil.wire.frames import id_text
from onboard.files import replacing, write_whole

_JUNIT_TAGS = {Verdict.FAIL: "failure", Verdict.INVALID: "error"}
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(path: Path, result: Result) -> None:
    """A test case for each requirement. One that is invalid is an error, and not a failure."""
    verdicts = [finding.verdict for finding in result.requirements]
    suite = ElementTree.Element(
        "testsuite",
        name=f"{result.bundle} on {result.target} over {result.link}",
        tests=str(len(verdicts)),
        failures=str(verdicts.count(Verdict.FAIL)),
        errors=str(verdicts.count(Verdict.INVALID)),
    )
    properties = ElementTree.SubElement(suite, "properties")
    for title, timing in result.timings.items():
        for key, value in asdict(timing).items():
            ElementTree.SubElement(
                properties, "property", name=f"{title} (us) {key}", value=str(value)
            )
    for finding in result.requirements:
        case = ElementTree.SubElement(
            suite, "testcase", name=finding.id, classname=result.scenario or "hil"
        )
        if finding.verdict in _JUNIT_TAGS:
            ElementTree.SubElement(case, _JUNIT_TAGS[finding.verdict], message=finding.found)
        words = f"{finding.requires}: {finding.found} ({finding.source})"
        ElementTree.SubElement(case, "system-out").text = words
    ElementTree.indent(suite)
    text = _NOT_IN_XML.sub("\ufffd", ElementTree.tostring(suite, "unicode"))
    write_whole(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode())


def write_capture(path: Path, frames: Sequence[tuple[float, Message]]) -> None:
    """As `candump -l` writes, stamped by the rig's clock so that the last frame is now."""
    epoch = time.time() - (frames[-1][0] if frames else 0)
    with replacing(path) as file:
        for at, message in frames:
            line = f"({epoch + at:.6f}) can0 {id_text(message.id)}#{message.data.hex().upper()}\n"
            file.write(line.encode())


def write_html(path: Path, result: Result) -> None:
    from ground.report.timing import write_timing_report

    assert result.series is not None
    timings = {title: asdict(timing) for title, timing in result.timings.items()}
    write_timing_report(path, result.to_json(), timings, vars(result.series))
