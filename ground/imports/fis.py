"""Reads a Sugeno system from MATLAB's .fis text, as an `Anfis` that is already fitted."""

import configparser
import re
from pathlib import Path

import numpy as np

from ground.arrays import Floats
from ground.models import Anfis
from ground.models.base import Affine, Scaling
from ground.models.premises import Premises

_REQUIRED = {"Type": "sugeno", "AndMethod": "prod", "DefuzzMethod": "wtaver"}
_FUNCTION = re.compile(r"'.*'\s*:\s*'(\w+)'\s*,\s*\[(.*)\]")
_RULE = re.compile(r"([\d\s]+),([\d\s]+)\(1(?:\.0*)?\)\s*:\s*1")
_BOUNDLESS = 1e12  # the width of the set that stands for an input that a rule leaves out

Functions = list[tuple[str, Floats]]


def read_fis(path: Path, inputs: int) -> Anfis:
    """Raises ValueError for a system that the core can't run, or has another number of inputs."""
    head, _, rules = path.read_text("utf-8-sig", "replace").partition("[Rules]")
    file = configparser.ConfigParser(interpolation=None, comment_prefixes=("%", "#"))
    try:
        file.read_string(head)
        system = file["System"]
        for key, wanted in _REQUIRED.items():
            if system[key].strip("'") != wanted:
                raise ValueError(f"its {key} is {system[key]}. The core needs '{wanted}'")
        if _count(system, "NumInputs") != inputs:
            raise ValueError(f"it has {system['NumInputs']} inputs. List one for each")
        sets = [_functions(file[f"Input{k + 1}"]) for k in range(inputs)]
        planes = [_functions(file[f"Output{k + 1}"]) for k in range(_count(system, "NumOutputs"))]
        lines = [line.strip() for line in rules.splitlines() if line.strip()]
        if not lines or len(lines) != _count(system, "NumRules"):
            raise ValueError(f"it has {len(lines)} of {system['NumRules']} rules. Save it again")
        return _assemble(sets, planes, [_rule(line, sets, planes) for line in lines])
    except (configparser.Error, KeyError, IndexError):
        raise ValueError("not a whole .fis file. Save it again with writeFIS") from None


def _count(section: configparser.SectionProxy, key: str) -> int:
    if not section[key].isdecimal() or int(section[key]) == 0:
        raise ValueError(f"[{section.name}] {key} is not a count. Correct it")
    return int(section[key])


def _functions(section: configparser.SectionProxy) -> Functions:
    functions = []
    for k in range(1, _count(section, "NumMFs") + 1):
        match = _FUNCTION.fullmatch(section[f"MF{k}"])
        if match is None or not np.isfinite(values := np.array(match[2].split(), float)).all():
            raise ValueError(f"[{section.name}] MF{k} is not 'name':'type',[numbers]. Correct it")
        functions.append((match[1], values))
    return functions


def _rule(line: str, sets: list[Functions], planes: list[Functions]) -> tuple[list[int], list[int]]:
    """Numbers count from one, and a set's zero leaves the input out."""
    if match := _RULE.fullmatch(line):
        asked, given = (list(map(int, part.split())) for part in match.groups())
        if (len(asked), len(given)) == (len(sets), len(planes)) and min(given) > 0:
            chosen = zip(asked + given, sets + planes, strict=True)
            if all(number <= len(functions) for number, functions in chosen):
                return asked, given
    raise ValueError(
        f'the rule "{line:.40}" can\'t be used. Each must join its own sets by AND, with no NOT,'
        " a weight of 1, and every output"
    )


def _assemble(
    sets: list[Functions], planes: list[Functions], rules: list[tuple[list[int], list[int]]]
) -> Anfis:
    kinds = {kind for functions in sets for kind, _ in functions}
    if kinds not in ({"gaussmf"}, {"gbellmf"}):
        raise ValueError(f"its sets are {', '.join(sorted(kinds))}. Use all gaussmf or all gbellmf")
    is_bell = kinds == {"gbellmf"}
    anything = np.array([_BOUNDLESS, 1, 0] if is_bell else [_BOUNDLESS, 0])
    shapes = np.array([row for own in sets for row in [anything, *(values for _, values in own)]])
    if (shapes[:, 0] == 0).any() or (is_bell and (shapes[:, 1] <= 0).any()):
        raise ValueError("a set has no width, or a bell no positive slope. Correct it")
    counts = [len(own) + 1 for own in sets]
    model = Anfis(shape="bell" if is_bell else "gaussian")
    model.premises_ = Premises(
        inputs=np.repeat(np.arange(len(sets)), counts),
        centres=shapes[:, -1],
        widths=np.abs(shapes[:, 0]),
        slopes=shapes[:, 1] if is_bell else None,
        rules=np.array([asked for asked, _ in rules]) + np.cumsum([0, *counts[:-1]]),
    )
    model.consequents_ = [_consequent(planes, given, len(sets)) for _, given in rules]
    model.n_features_in_, model._flat = len(sets), False
    model.x_scaling_, model.y_scaling_ = (
        Scaling(np.zeros(len(side)), np.ones(len(side))) for side in (sets, planes)
    )
    return model


def _consequent(planes: list[Functions], given: list[int], inputs: int) -> Affine:
    columns = []
    for functions, number in zip(planes, given, strict=True):
        kind, values = functions[number - 1]
        if (kind, len(values)) not in (("constant", 1), ("linear", inputs + 1)):
            raise ValueError(f"an output is {kind} with {len(values)} numbers. Correct it")
        columns.append(np.pad(values, (inputs + 1 - len(values), 0)))
    table = np.column_stack(columns)
    return Affine(table[:-1], table[-1])
