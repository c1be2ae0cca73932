"""What the manual names exists, and what exists is in the manual."""

import pkgutil
import re
import tomllib

import pytest

from ground.envelope.aircraft import Aircraft
from ground.faults import SENSOR_FAULTS
from ground.monitor.blocks import CHECK_KINDS, FEATURE_KINDS
from ground.monitor.schema import Section
from ground.plants import PLANTS
from hil.link_faults import LINK_FAULTS
from hil.requirements import REQUIREMENTS
from onboard.main import _parser as onboard_parser
from tests.docs.manual import COMMANDS, PAGES, ROOT, blocks, find_command, prose, spans

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
CODE = {page: "\n".join([*spans(page), *(block.text for block in blocks(page))]) for page in PAGES}
ONBOARD_OPTIONS = set(re.findall(r"--[\w-]+", onboard_parser().format_help())) - {"--help"}
MODULES = list(ROOT.glob("[!.]*/**/*.py"))
OTHER_OPTIONS = {"--help", "--version", "--signal"}


def options_in(text):
    return set(re.findall(r"(?<![\w-])--\w[\w-]*", text))


def options_of(command):
    return options_in(" ".join(name for param in command.params for name in param.opts))


def links(page):
    """(file, anchor) of each relative link."""
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        name, _, anchor = target.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    for file, anchor in links(page):
        assert file.exists(), file
        assert not anchor or anchor in anchors(file), f"{file.name}#{anchor}"


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


@each_page
def test_files_and_python_names_exist(page):
    folders = r"(\.ci|benchmarks|docs|examples|faultwing|firmware_stubs|ground|hil|onboard|tests)"
    for path in re.finditer(rf"(?<![\w/.]){folders}/[\w/.]*", CODE[page]):
        assert (ROOT / path[0]).exists(), path[0]
    for span in spans(page):
        if name := re.match(rf"(python -m )?({folders}(\.\w+)+)", span):
            pkgutil.resolve_name(name[2])
        elif re.fullmatch(r"[\w/]+\.py", span):
            assert any(module.match(span) for module in MODULES), span


@each_page
def test_options_in_the_prose_exist(page):
    known = ONBOARD_OPTIONS.union(OTHER_OPTIONS, *map(options_of, COMMANDS.values()))
    for span in spans(page):
        assert {option.replace("--hil-", "--") for option in options_in(span)} <= known, span
        if re.match(r"faultwing [a-z]", span):
            command, _ = find_command(span.split()[1:])
            assert options_in(span) <= options_of(command) | {"--help"}, span


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_option_is_on_a_page_with_its_command(words):
    name = " ".join(words)
    assert any(f"{span} ".startswith(f"{name} ") for span in spans(ROOT / "docs/commands.md"))
    about = [code for code in CODE.values() if re.search(rf"(?m)(^|faultwing ){name}\b", code)]
    assert options_of(COMMANDS[words]) - options_in("\n".join(about)) == set()


def test_each_onboard_option_is_documented():
    about = [code for code in CODE.values() if "faultwing-onboard" in code]
    assert ONBOARD_OPTIONS - options_in("\n".join(about)) == set()


def _keys(section):
    return set(section.model_fields).union(*map(_keys, section.__subclasses__()))


def test_each_key_kind_and_plant_is_documented():
    keys = _keys(Section)  # Of specs, scenarios and aircraft alike.
    assert keys > {"rate_hz", "bit_rate", *Aircraft.model_fields}
    names = keys.union(CHECK_KINDS, FEATURE_KINDS, SENSOR_FAULTS, LINK_FAULTS, REQUIREMENTS, PLANTS)
    assert names - set(re.findall(r"\w+", "\n".join(CODE.values()))) == set()


def test_the_extras_and_pythons_are_those_of_the_package():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = set(project["optional-dependencies"])
    assert extras <= set(spans(ROOT / "docs/install.md"))
    named = re.findall(r"(?:'\.|faultwing)\[([\w,]+)\]", "\n".join(CODE.values()))
    assert set(",".join(named).split(",")) <= extras
    oldest, *_, newest = re.findall(r"Python :: (3\.\d+)", " ".join(project["classifiers"]))
    assert project["requires-python"] == f">={oldest}"
    assert f"Python {oldest} to {newest}" in prose(PAGES[0])
