"""Who may log in: names, password hashes and roles, in a private file in the data folder."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy.orm import Session
from werkzeug.security import generate_password_hash

from node.console.roles import Role
from node.records import audit
from node.site import Site
from node.storage.private import write_whole
from pipelines.errors import InputError

FORMAT = 1
HASH_METHOD = "scrypt:32768:8:3"
_PASSWORD_LENGTHS = range(12, 257)


@dataclass(frozen=True)
class User:
    password_hash: str
    roles: frozenset[Role]

    @property
    def roles_in_words(self) -> str:
        return " and ".join(sorted(self.roles))


def _file(site: Site) -> Path:
    return site.folder.root / "console-users.json"


def load(site: Site) -> dict[str, User]:
    """A user whose roles are not stored dates from before there were any, and may still do everything."""
    path = _file(site)
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(f"{path} was written by a later release.")
        roles = dict(stored.get("roles", {}))
        return {
            name: User(hashed, frozenset(map(Role, roles.get(name, Role))))
            for name, hashed in dict(stored["users"]).items()
        }
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read. Delete it, and set the passwords again.") from error


def set_password(site: Site, name: str, password: str, actor: str, roles: Collection[Role] = ()) -> User:
    """Without `roles`, a known user keeps theirs, and a new one gets both."""
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise InputError(f"{name!r} cannot be a user's name. Use up to 64 letters, digits and . _ @ -")
    if len(password) not in _PASSWORD_LENGTHS or not password.isprintable():
        raise InputError(
            f"A password has {_PASSWORD_LENGTHS[0]} to {_PASSWORD_LENGTHS[-1]} printable characters."
        )
    hashed = generate_password_hash(password, HASH_METHOD)
    with site.database.writing() as session:
        users = load(site)
        user = User(hashed, frozenset(roles or (users[name].roles if name in users else Role)))
        summary = f"Set the console password of {name}, who is {user.roles_in_words}."
        _save(site, session, users | {name: user}, summary, actor)
    return user


def set_roles(site: Site, name: str, roles: Collection[Role], actor: str) -> User:
    with site.database.writing() as session:
        users = load(site)
        user = replace(_take(users, name), roles=frozenset(roles))
        _save(site, session, users | {name: user}, f"Made {name} {user.roles_in_words}.", actor)
    return user


def remove_user(site: Site, name: str, actor: str) -> None:
    with site.database.writing() as session:
        users = load(site)
        _take(users, name)
        _save(site, session, users, f"Removed {name} from the console's users.", actor)


def _take(users: dict[str, User], name: str) -> User:
    if name not in users:
        raise InputError(f"The console has no user {name}.")
    return users.pop(name)


def _save(site: Site, session: Session, users: dict[str, User], summary: str, actor: str) -> None:
    """The writing transaction also keeps two commands from undoing each other."""
    audit.record(session, "user_changed", summary, actor=actor)
    stored = {
        "format": FORMAT,
        "users": {name: user.password_hash for name, user in users.items()},
        "roles": {name: sorted(user.roles) for name, user in users.items()},
    }
    try:
        write_whole(_file(site), json.dumps(stored, indent=1))
    except OSError as error:
        raise InputError(f"{_file(site)} cannot be written: {error.strerror}.") from error
