"""The base of every group of settings."""

from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict


def as_list(value: Any) -> list[Any]:
    """One value stands for a list of one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | dict) else [value]


type Columns = Annotated[
    tuple[str, ...], BeforeValidator(lambda typed: [str(name).strip().lower() for name in as_list(typed)])
]
"""Names of catalog columns, in any letter case."""


class Settings(BaseModel):
    """Immutable and closed: a misspelt name is an error, not an ignored line."""

    # Defaults are validated too, so that a default of 16 and a given 16.0 make the same key.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)
