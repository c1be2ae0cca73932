"""Fuzzes the table loader and the frame decoders under ASan and UBSan.

python -m tests.core.fuzz TABLES [SEED]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from ground.firmware.project import STUBS
from tests.core.specimens import BUILDERS, specimen

SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


def fuzz(folder, tables, seed=0, core=STUBS / "core"):
    seeds = {name: specimen(name) for name in BUILDERS}
    seeds |= {f"bus_{name}": specimen(name, on_a_bus=True) for name in ("guard", "check")}
    for name, table in seeds.items():
        (folder / name).write_bytes(table.content)
    sources = [Path(__file__).with_suffix(".c"), *core.glob("*.c")]
    program = folder / "fuzz"
    subprocess.run(
        ["cc", "-O1", "-g", *SANITIZERS, "-I", core, *sources, "-o", program], check=True
    )
    command = [program, str(seed), str(tables), *seeds]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run = fuzz(Path(scratch), *map(int, sys.argv[1:]))
    print(run.stdout + run.stderr, end="")
    sys.exit(run.returncode)
