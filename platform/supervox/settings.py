"""The base of every group of settings."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable and closed: a misspelt name is an error, not an ignored line."""

    # Defaults are validated too, so that a default of 16 and a given 16.0 make the same key.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)
