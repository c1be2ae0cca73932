"""From a spec and healthy logs to a calibrated monitor."""
