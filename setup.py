"""Builds the C core, which pyproject.toml has no way to ask cffi for."""

from setuptools import setup

setup(cffi_modules=["onboard/build_core.py:builder"])
