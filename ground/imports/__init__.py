"""Readers for models that were made elsewhere."""
