"""Who may open which page. A page is for administrators unless it says otherwise."""

from collections.abc import Callable
from enum import StrEnum
from typing import TypeVar

Pages = TypeVar("Pages")


class Role(StrEnum):
    """A user has one or both. Only a reader verifies results, and only an administrator runs the node."""

    ADMINISTRATOR = "administrator"
    READER = "reader"


def open_to(*roles: Role) -> Callable[[Pages], Pages]:
    """Mark a view, or a whole blueprint, as being for these roles and no other."""

    def mark(pages: Pages) -> Pages:
        pages.roles = frozenset(roles)  # type: ignore[attr-defined]
        return pages

    return mark
