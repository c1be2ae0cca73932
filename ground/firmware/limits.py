"""The `[firmware]` table of a spec."""

import tomllib
from typing import Annotated

from pydantic import Field

from ground.monitor.schema import Section
from onboard.bundle import SPEC, Bundle, damaged

Limit = Annotated[int, Field(gt=0)] | None


class Limits(Section):
    max_flash_bytes: Limit = None
    max_ram_bytes: Limit = None
    max_stack_bytes: Limit = None
    max_instructions_per_tick: Limit = None

    @classmethod
    def of(cls, bundle: Bundle) -> "Limits":
        try:
            return cls.model_validate(
                tomllib.loads(bundle.member(SPEC).decode()).get("firmware", {})
            )
        except (KeyError, ValueError):
            raise damaged(bundle.path, f"{SPEC} is missing or malformed") from None
