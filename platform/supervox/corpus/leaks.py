"""Evaluated speakers or audio that also train the system."""

from typing import Literal

type LeakPolicy = Literal["refuse", "drop", "allow"]
