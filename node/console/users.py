"""Who may log in: names and password hashes, in a private file in the data folder."""

import json
import re
from pathlib import Path

from werkzeug.security import generate_password_hash

from node.records import audit
from node.service.site import Site
from node.spool import durable
from pipelines.errors import InputError

FORMAT = 1
HASH_METHOD = "scrypt:32768:8:3"
_PASSWORD_LENGTHS = range(12, 257)


def _file(site: Site) -> Path:
    return site.folder.root / "console-users.json"


def password_hashes(site: Site) -> dict[str, str]:
    path = _file(site)
    try:
        stored = json.loads(path.read_bytes())
        version, hashes = stored["format"], dict(stored["users"])
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read. Delete it, and set the passwords again.") from error
    if version != FORMAT:
        raise InputError(f"{path} was written by a later release.")
    return hashes


def set_password(site: Site, name: str, password: str, actor: str) -> None:
    if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
        raise InputError(f"{name!r} cannot be a user's name. Use up to 64 letters, digits and . _ @ -")
    if len(password) not in _PASSWORD_LENGTHS or not password.isprintable():
        raise InputError(
            f"A password has {_PASSWORD_LENGTHS[0]} to {_PASSWORD_LENGTHS[-1]} printable characters."
        )
    hashed = generate_password_hash(password, HASH_METHOD)
    with site.database.writing() as session:
        audit.record(session, "user_changed", f"Set the console password of {name}.", actor=actor)
        _save(site, password_hashes(site) | {name: hashed})


def remove_user(site: Site, name: str, actor: str) -> None:
    with site.database.writing() as session:
        hashes = password_hashes(site)
        if hashes.pop(name, None) is None:
            raise InputError(f"The console has no user {name}.")
        audit.record(session, "user_changed", f"Removed {name} from the console's users.", actor=actor)
        _save(site, hashes)


def _save(site: Site, hashes: dict[str, str]) -> None:
    """Called within a writing transaction, which keeps two commands from undoing each other."""
    draft = site.folder.scratch()
    try:
        draft.touch(0o600)
        draft.write_text(json.dumps({"format": FORMAT, "users": hashes}, indent=1))
        durable.move(draft, _file(site))
    except OSError as error:
        raise InputError(f"{_file(site)} cannot be written: {error.strerror}.") from error
