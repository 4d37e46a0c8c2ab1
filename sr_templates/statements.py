"""What a shoulder's summary is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto


class Rank(IntEnum):
    """The order of a summary."""

    INJURY = auto()
    ABNORMAL = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Statement:
    """A sentence without its capital and full stop.

    Where the summary would be too long, `brief` takes the place of `text`. An empty one leaves it out.
    """

    rank: Rank
    text: str
    brief: str | None = None


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].rstrip('.')}."


def listed(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))
