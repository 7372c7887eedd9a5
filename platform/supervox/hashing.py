"""Digests, and choices that must come out the same on every machine."""

import hashlib


def sha256(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def fraction(text: str) -> float:
    """A number in [0, 1) that looks random but follows from the text."""
    return int(sha256(text.encode())[:13], 16) / 16**13
