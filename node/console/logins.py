"""Checking passwords, and remembering who is logged in. A restart logs everybody out."""

import secrets
import threading
from dataclasses import dataclass, field
from time import time
from typing import NamedTuple

from werkzeug.exceptions import TooManyRequests
from werkzeug.security import check_password_hash

from node.admin import actions
from node.console import users
from node.console.roles import Role
from node.site import Site

_LONGEST_SECONDS = 12 * 3600
_THROTTLE_MINUTES = 5
_FAILURES_FOR_NAME, _FAILURES_FROM_ADDRESS, _FAILURES_IN_ALL = 5, 20, 100
_SEARCHES_KEPT = 100


@dataclass
class Login:
    """`searches` stay on the server, so that no patient ID gets into an address or a browser's history."""

    name: str
    user: users.User
    began_at: float
    seen_at: float
    form_token: str = field(default_factory=secrets.token_urlsafe)
    message: str = ""
    message_tone: str = ""
    searches: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def roles(self) -> frozenset[Role]:
        return self.user.roles

    @property
    def actor(self) -> str:
        return f"console {self.name}"

    def remember(self, search: dict[str, str]) -> str:
        key = secrets.token_hex(4)
        self.searches = dict([*self.searches.items(), (key, search)][-_SEARCHES_KEPT:])
        return key

    def take_message(self) -> str:
        message, self.message = self.message, ""
        return message


class _Failure(NamedTuple):
    at: float
    address: str
    name: str


class Logins:
    def __init__(self, site: Site, idle_seconds: float) -> None:
        self._site = site
        self._idle_seconds = idle_seconds
        self._open: dict[str, Login] = {}
        self._failures: list[_Failure] = []
        self._one_at_a_time = threading.Lock()

    def open(self, name: str, password: str, address: str) -> str | None:
        """The token of a new login, or None for a wrong name or password."""
        with self._one_at_a_time:
            self._throttle(name, address)
            known = users.load(self._site).get(name)
            # An unknown name takes as long as a known one.
            hashed = known.password_hash if known else f"{users.HASH_METHOD}$salt$"
            if not check_password_hash(hashed, password) or not known:
                self._failures.append(_Failure(time(), address, name))
                # People type their password into the field for the name.
                summary = f"A login from {address} failed, as {name if known else 'an unknown user'}."
                actions.note(self._site, "login_failed", summary, "console")
                return None
            login, token = Login(name, known, time(), time()), secrets.token_urlsafe()
            actions.note(self._site, "logged_in", f"Logged in from {address}.", login.actor)
            for old in list(self._open):
                self._valid(old)
            self._open[token] = login
            return token

    def find(self, token: str) -> Login | None:
        if login := self._valid(token):
            login.seen_at = time()
        return login

    def close(self, token: str) -> None:
        if login := self._open.pop(token, None):
            actions.note(self._site, "logged_out", "Logged out.", login.actor)

    def _valid(self, token: str) -> Login | None:
        """Forget a login that is too old, or whose user's password or roles have been changed."""
        login = self._open.get(token)
        if (
            login
            and time() < min(login.seen_at + self._idle_seconds, login.began_at + _LONGEST_SECONDS)
            and users.load(self._site).get(login.name) == login.user
        ):
            return login
        self._open.pop(token, None)
        return None

    def _throttle(self, name: str, address: str) -> None:
        self._failures = [each for each in self._failures if each.at > time() - 60 * _THROTTLE_MINUTES]
        names = [each.name for each in self._failures if each.address == address]
        if (
            names.count(name) >= _FAILURES_FOR_NAME
            or len(names) >= _FAILURES_FROM_ADDRESS
            or len(self._failures) >= _FAILURES_IN_ALL
        ):
            raise TooManyRequests(
                f"Too many logins have failed. Try again in {_THROTTLE_MINUTES} minutes.",
                retry_after=60 * _THROTTLE_MINUTES,
            )
