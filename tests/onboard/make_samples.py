"""Makes the sample files again, for a new format: `python -m tests.onboard.make_samples`."""

import shutil
import tempfile
from pathlib import Path

from benchmarks.endurance import faulty_rows
from benchmarks.sensors import pump_bundle
from tests.onboard.flight import Flight

SAMPLES = Path(__file__).parent / "samples"

if __name__ == "__main__":
    bundle = pump_bundle(SAMPLES / "pump.fwb")
    with tempfile.TemporaryDirectory() as folder:
        with Flight(bundle, record=Path(folder), record_inputs=True) as flight:
            flight.fly(faulty_rows(100))
        shutil.copytree(folder, SAMPLES, dirs_exist_ok=True)
    SAMPLES.chmod(0o755)
