"""The base of every table in a spec."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Seconds = Annotated[float, Field(ge=0, le=1e7)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    """A misspelt key or a number in quotes is an error, never a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class ChannelSpec(Section):
    column: str | None = None
    unit: str = ""
    max_age_s: Seconds | None = None
    signal: str | None = None


class BlockError(Exception):
    """A block can't be built. The trainer adds the spec's name and the block's."""
