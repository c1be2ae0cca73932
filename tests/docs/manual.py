"""The manual's pages, and the code in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

import typer

from faultwing.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_FENCE = re.compile(r"(?ms)^ *```(\w*)\n(.*?)^ *```$")


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def commands(self):
        """The words of each command of a shell block, from its program's base name on."""
        for line in re.split(r"\n|&&", self.text.replace("\\\n", " ")):
            words = shlex.split(line, comments=True)
            while words and re.fullmatch(r"sudo|\w+=.*", words[0]):
                del words[0]
            if words:
                yield [words[0].rpartition("/")[2], *words[1:]]


def blocks(page, *languages):
    text = page.read_text()
    found = (
        Block(page, text.count("\n", 0, fence.start()) + 1, *fence.groups())
        for fence in _FENCE.finditer(text)
    )
    return [block for block in found if not languages or block.language in languages]


def prose(page):
    return _FENCE.sub("", page.read_text())


def spans(page):
    """What stands between backticks in the prose."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def _leaves(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _leaves(command, (*words, name))
        else:
            yield (*words, name), command


# By their words, such as ("envelope", "trim").
COMMANDS = dict(_leaves(typer.main.get_command(app)))


def find_command(words):
    """The command that the words after `faultwing` name, and its arguments."""
    for name, command in COMMANDS.items():
        if tuple(words[: len(name)]) == name:
            return command, words[len(name) :]
    raise AssertionError(f"faultwing has no command for {shlex.join(words)}")
