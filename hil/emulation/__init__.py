"""Firmware images on emulated processors: Unicorn to measure them, and QEMU as a rig's target."""
