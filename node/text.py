"""Words for logs and the terminal."""

import time
import traceback
import unicodedata
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

import typer

from pipelines.errors import InputError


def printable(text: str) -> str:
    """Keep a sender's text from starting a new line or steering a terminal."""
    return text if text.isprintable() else "".join(each if _harmless(each) else "?" for each in text)


def _harmless(character: str) -> bool:
    """Python calls every space but one unprintable, and the joiners that Persian and Indic names need."""
    return character.isprintable() or unicodedata.category(character) == "Zs" or character in "\u200c\u200d"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {'studies' if noun == 'study' else noun + 's'}"


def sentences(each: Iterable[str]) -> str:
    """Joined, without those that are empty or repeated."""
    return " ".join(dict.fromkeys(filter(None, each)))


def number_ranges(numbers: Iterable[int]) -> str:
    """Such as "1-3, 7"."""
    known = set(numbers)
    firsts = sorted(each for each in known if each - 1 not in known)
    lasts = sorted(each for each in known if each + 1 not in known)
    return ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True)) or "none"


def duration(seconds: float) -> str:
    """Roughly, such as "3 hours"."""
    for unit, length in (("day", 86_400), ("hour", 3600)):
        if seconds >= 2 * length:
            return counted(int(seconds // length), unit)
    return counted(int(seconds // 60), "minute") if seconds >= 60 else "under a minute"


def age(since: float) -> str:
    return duration(time.time() - since)


def person_name(name: str) -> str:
    """DICOM's Müller^Hans^^Dr. as "Müller, Dr. Hans". Its forms in other scripts follow in brackets."""
    alphabetic, *others = name.split("=")
    family, given, middle, prefix, suffix = (*alphabetic.split("^", 4), "", "", "", "")[:5]
    parts = (_spaced(each) for each in (family, f"{prefix} {given} {middle}", suffix))
    first, *rest = [*filter(None, [", ".join(filter(None, parts)), *map(_spaced, others)])] or [""]
    return f"{first} ({', '.join(rest)})" if rest else first


def _spaced(text: str) -> str:
    return " ".join(text.replace("^", " ").split())


def local_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"


def cause(error: BaseException) -> str:
    """Name a fault without its message, unless that is known to hold nothing about a patient."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    frames = traceback.extract_tb(error.__traceback__)
    place = f" in {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    return type(error).__name__ + place


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never wrapped or cut, so that grep finds a UID."""
    lines = [[printable(str(cell)) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        typer.echo("  ".join(map(str.ljust, line, widths)).rstrip())
