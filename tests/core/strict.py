"""The warnings that the core and the POSIX port compile without."""

WARNINGS = [
    *("-std=c99", "-Werror", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wsign-conversion"),
    *("-Wshadow", "-Wcast-qual", "-Wcast-align", "-Wundef", "-Wvla", "-Wdouble-promotion"),
    *("-Wstrict-prototypes", "-Wmissing-prototypes", "-Wredundant-decls", "-Wswitch-enum"),
]
