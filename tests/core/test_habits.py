"""Strict warnings, MISRA, and a short run of the fuzzer. `.ci/core` adds line coverage."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ground.firmware.project import STUBS
from tests.core.fuzz import SANITIZERS, fuzz
from tests.core.strict import WARNINGS

CORE = STUBS / "core"
CPPCHECK = [
    *("cppcheck", "--quiet", "--std=c99", "--platform=arm32-wchar_t4", "--addon=misra"),
    *("--enable=warning,style,performance,portability", "--inline-suppr"),
    "--template={file} {line} {id}",
]


def test_the_core_compiles_without_a_warning():
    subprocess.run(["cc", "-fsyntax-only", *WARNINGS, *CORE.glob("*.c")], check=True)


def test_every_misra_finding_is_justified_in_place_and_no_excuse_is_stale(tmp_path):
    if not shutil.which("cppcheck") or b" 2.10" not in subprocess.check_output(
        ["cppcheck", "--version"]
    ):
        pytest.skip("needs cppcheck 2.10: findings differ between versions")
    excuses = {
        ("*" if everywhere else path.name, f"misra-c2012-{rule}")
        for path in CORE.glob("*.[ch]")
        for rule, everywhere in re.findall(r"MISRA ([\d.]+)(, whole core)?: \w", path.read_text())
    }
    shutil.copytree(CORE, tmp_path / "core")
    run = subprocess.run([*CPPCHECK, "core"], cwd=tmp_path, capture_output=True, text=True)
    findings = [(Path(f).name, n, rule) for f, n, rule in map(str.split, run.stderr.splitlines())]
    unexcused = [(f, n, rule) for f, n, rule in findings if not {(f, rule), ("*", rule)} & excuses]
    assert not unexcused, "mend these, or say why not in the file: /* MISRA 10.1: reason */"
    assert excuses <= {(place, rule) for file, _, rule in findings for place in (file, "*")}


@pytest.fixture(scope="module")
def _sanitizers(tmp_path_factory):
    command = ["cc", *SANITIZERS, "-xc", "-", "-o", tmp_path_factory.mktemp("asan") / "empty"]
    if subprocess.run(command, input=b"int main(void) { return 0; }").returncode:
        pytest.skip("needs the C compiler's ASan and UBSan libraries")


@pytest.mark.usefixtures("_sanitizers")
def test_fuzzed_tables_and_frames_give_no_sanitizer_report(tmp_path):
    run = fuzz(tmp_path, 50_000)
    assert (run.returncode, run.stderr) == (0, "")
    tables, loaded, frames, replies = map(int, re.findall(r"\d+", run.stdout))
    assert tables / 10 < loaded < tables / 2
    assert replies > frames / 10


@pytest.mark.usefixtures("_sanitizers")
def test_the_fuzzer_finds_a_planted_off_by_one(tmp_path):
    core = shutil.copytree(CORE, tmp_path / "core")
    source, sound = (core / "fw_load.c").read_text(), "(count <= (total - start))"
    assert sound in source
    (core / "fw_load.c").write_text(source.replace(sound, "(count <= (total - start) + 1U)"))
    assert "AddressSanitizer" in fuzz(tmp_path, 500_000, core=core).stderr
