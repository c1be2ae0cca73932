"""Puts sensor faults into logs.

faulty = Bias(channel="X", start_s=60, amount=2.5).inject(log)
"""

from ground.faults.sensors import (
    SENSOR_FAULTS,
    Bias,
    Drift,
    Dropout,
    Fault,
    Gain,
    Intermittent,
    Noise,
    SensorFault,
    Stuck,
)

__all__ = [
    "SENSOR_FAULTS",
    "Bias",
    "Drift",
    "Dropout",
    "Fault",
    "Gain",
    "Intermittent",
    "Noise",
    "SensorFault",
    "Stuck",
]
