"""Compiles the C core into `onboard._core`, reading its declarations from the headers."""

import re
from pathlib import Path

from cffi import FFI

CORE = Path("firmware_stubs/core")
PUBLIC_HEADERS = ["fw_table.h", "fw_engine.h", "fw_frame.h", "fw_link.h"]

builder = FFI()
for header in PUBLIC_HEADERS:
    builder.cdef(re.sub(r"(?m)^#.*$", "", (CORE / header).read_text()))
builder.set_source(
    "onboard._core",
    "".join(f'#include "{header}"\n' for header in PUBLIC_HEADERS),
    sources=sorted(map(str, CORE.glob("*.c"))),
    depends=sorted(map(str, CORE.glob("*.h"))),
    include_dirs=[str(CORE)],
    extra_compile_args=["-O3", "-fvisibility=hidden"],
)
