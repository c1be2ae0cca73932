"""Runs the manual's code. A page's blocks share a folder, and run in order."""

import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from ground.envelope.aircraft import GTM, read_aircraft
from ground.monitor.blocks import CHECK_KINDS, FEATURE_KINDS
from ground.monitor.spec import parse_spec, read_blocks
from hil import Scenario
from onboard.main import _parser as onboard_parser
from tests.docs.manual import PAGES, ROOT, blocks, find_command
from tests.support import faultwing

TUTORIAL = ROOT / "docs/tutorial.md"
RUN = [page for page in PAGES if blocks(page, "sh", "python") and page != TUTORIAL]
TOML = [block for page in PAGES for block in blocks(page, "toml")]

# These commands are only parsed. After a slow one, so is the rest of its block.
NEEDS_A_DEVICE = re.compile(r"--target (external|cortex-m4)")
TRAINS_AT_LENGTH = re.compile(r"(envelope|forecast) train")
NOT_OURS = {".", "apt-get", "cp", "pip", "python3", "systemctl", "uv"}


def run_shell(block):
    only_parsing = False
    for program, *words in block.commands():
        line = shlex.join(words)
        if program == "faultwing":
            words, saved = (words[:-2], words[-1]) if ">" in words else (words, "out.txt")
            command, arguments = find_command(words)
            command.make_context(program, arguments)
            only_parsing = only_parsing or TRAINS_AT_LENGTH.match(line)
            if not (only_parsing or NEEDS_A_DEVICE.search(line)):
                Path(saved).write_text(run_faultwing(block, words))
        elif program == "faultwing-onboard":
            onboard_parser().parse_args(words)
        elif program == "make":
            subprocess.run(["make", "--dry-run", "-C", ROOT, *words], check=True)
        else:
            assert program in NOT_OURS, f"{block}: what is {program}?"


def run_faultwing(block, words):
    if words[0] == "hil" and "simulated" not in words:
        words = [*words, "--deadline-ms", "60000"]  # A busy machine must not fail the test.
    expanded = [path for w in words for path in (sorted(Path().glob(w)) if "*" in w else [w])]
    outcome = faultwing(*expanded)
    assert outcome.status == 0, f"{block}: faultwing {shlex.join(words)}\n{outcome.err}"
    return outcome.out


def run_python(block):
    if block.text.startswith("def test_"):
        Path("test_snippet.py").write_text(block.text)
        options = ["--import-mode=importlib", "-p", "hil.fixture"]
        assert pytest.main([*options, "test_snippet.py"]) == pytest.ExitCode.OK, str(block)
    else:
        exec(compile("\n" * block.line + block.text, block.page, "exec"), {})


def run_page(page):
    for block in blocks(page, "sh", "python"):
        (run_shell if block.language == "sh" else run_python)(block)


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_commands_and_python_run(page, users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "user", symlinks=True))
    run_page(page)


def test_the_tutorial_runs_from_nothing_and_its_training_logs_are_no_evidence(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run_page(TUTORIAL)
    assert "<td>pass</td>" in Path("evidence.html").read_text()
    refusal = faultwing("evidence", "valve.fwb", "healthy", "-o", "x.html").err
    assert "trained on this log" in refusal


def read_toml(text, folder):
    """A whole spec, some of its checks and features, an addition to an aircraft, or a scenario."""
    document, path = tomllib.loads(text), folder / "snippet.toml"
    if "rate_hz" in document:
        parse_spec(text, path).bus_fields()
    elif document.keys() <= {"checks", "features"}:
        read_blocks(CHECK_KINDS, document.get("checks", {}), path, "checks")
        read_blocks(FEATURE_KINDS, document.get("features", {}), path, "features")
    elif "damage" in document:
        path.write_text(GTM.read_text() + text)
        read_aircraft(path)
    else:
        Scenario.parse(text, path)


@pytest.mark.parametrize("block", TOML, ids=str)
def test_toml_is_accepted(block, users_files):
    read_toml(block.text, users_files)


def test_no_block_escapes_by_its_language():
    languages = {block.language for page in PAGES for block in blocks(page)}
    assert languages == {"sh", "python", "toml", "text"}


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "faultwing show absent.fwb", "absent.fwb"),
        ("sh", "faultwing shew model.fwb", "no command"),
        ("sh", "faultwng show model.fwb", "what is faultwng"),
        ("sh", "faultwing envelope train -o bank.npz --risky 1", "--risky"),
        ("sh", "sudo faultwing-onboard model.fwb --serial x --fast", "^2$"),
        ("sh", "make nothing", "exit status 2"),
        ("python", "from ground import Anfiss", "Anfiss"),
        ("toml", "checks.hot = { kind = 'limit', channel = 'T', most = 9 }", "most: unknown key"),
        ("toml", "wire.baud_rate = 9600", "baud_rate: unknown key"),
    ],
)
def test_a_broken_snippet_is_caught(language, text, complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = tmp_path / "page.md"
    page.write_text(f"# A page\n\n```{language}\n{text}\n```\n")
    with pytest.raises((Exception, SystemExit), match=complaint):
        read_toml(text, tmp_path) if language == "toml" else run_page(page)
