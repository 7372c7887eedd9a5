"""Which sessions enrol which model."""

from collections.abc import Mapping
from dataclasses import dataclass

STRANGER = -1
"""The speaker number of anyone who is not in the background."""


@dataclass(frozen=True)
class Enrollee:
    sessions: tuple[str, ...]
    speaker: int = STRANGER


type Enrolment = Mapping[str, Enrollee]


def sessions_of(enrolment: Enrolment) -> set[str]:
    return {session for enrollee in enrolment.values() for session in enrollee.sessions}
