"""Forecasts of engine parameters. Only training needs torch, so this file imports nothing."""
