"""Reads the flight recorder's files, explains their alarms, and replays their inputs."""

from ground.recorder.read import Recording, Run, read_recording

__all__ = ["Recording", "Run", "read_recording"]
