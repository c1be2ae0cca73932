"""Replays logs through the core, and scores the alarms against labels."""
