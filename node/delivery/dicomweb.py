"""Sending by STOW-RS."""

import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.client import responses
from io import BytesIO
from typing import Any

import requests
from pydicom import Dataset
from requests.adapters import HTTPAdapter

from node.delivery.statuses import Store, after_failure
from node.lifecycle.outbox import STORED, Attempt
from node.network import tls
from node.network.link import SENDING_OPTIONS
from node.records.tables import Fault
from node.settings import WebDestination
from pipelines.errors import InputError

_REFERENCED_SOP_SEQUENCE = "00081199"
_FAILED_SOP_SEQUENCE, _OTHER_FAILURES_SEQUENCE, _FAILURE_REASON = "00081198", "0008119A", "00081197"
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
)


class _Adapter(HTTPAdapter):
    """Uses the TLS context of our DICOM calls, in which a peer's own certificate can be the trusted one."""

    def __init__(self, context: ssl.SSLContext | None) -> None:
        self._context = context
        super().__init__()

    def init_poolmanager(self, *arguments: Any, **options: Any) -> None:
        super().init_poolmanager(
            *arguments, ssl_context=self._context, socket_options=SENDING_OPTIONS, **options
        )


@contextmanager
def connect(destination: WebDestination) -> Iterator[Store]:
    with _session(destination) as session:
        yield lambda result: _store(session, destination, result)


def probe(destination: WebDestination) -> None:
    """Ask for a study that does not exist. A server that only stores may not allow even that."""
    with _session(destination) as session:
        response = session.get(
            f"{destination.url}/studies",
            params={"StudyInstanceUID": "2.25.0"},
            timeout=destination.timeout_seconds,
            allow_redirects=False,
        )
    if response.status_code >= 300 and response.status_code != HTTPStatus.METHOD_NOT_ALLOWED:
        raise InputError(f"{destination.url} answered with HTTP {response.status_code}.")


@contextmanager
def _session(destination: WebDestination) -> Iterator[requests.Session]:
    with requests.Session() as session:
        # Results go to the configured address alone, never through a proxy from the environment.
        session.trust_env = False
        session.headers["Accept"] = "application/dicom+json"
        adapter = _Adapter(tls.client_context(destination.tls) if destination.tls else None)
        session.adapters.update(dict.fromkeys(session.adapters, adapter))
        if destination.tls:
            # Otherwise requests would add the public authorities to the context.
            session.verify = str(destination.tls.trusted)
        try:
            if destination.authorization_file:
                session.headers["Authorization"] = destination.authorization_file.read_text(
                    "utf-8-sig"
                ).strip()
            yield session
        except requests.exceptions.SSLError as error:
            raise InputError(f"TLS with {destination.url} failed. Check the certificates.") from error
        except (requests.exceptions.InvalidHeader, UnicodeError) as error:
            raise InputError(f"{destination.authorization_file} must hold one line of ASCII.") from error
        except requests.RequestException as error:
            raise InputError(f"{destination.url} did not answer.") from error
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read: {error.strerror}.") from error


def _store(session: requests.Session, destination: WebDestination, result: Dataset) -> Attempt:
    boundary = uuid.uuid4().hex
    body = BytesIO()
    result.save_as(body, enforce_file_format=True)
    part = b"--%b\r\nContent-Type: application/dicom\r\n\r\n%b\r\n--%b--\r\n"
    # A stream is sent in blocks, and the time limit applies to each block, not to the whole.
    stream = BytesIO(part % (boundary.encode(), body.getbuffer(), boundary.encode()))
    try:
        response = session.post(
            f"{destination.url}/studies",
            data=stream,
            headers={"Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}'},
            timeout=destination.timeout_seconds,
            allow_redirects=False,
        )
    except requests.RequestException as error:
        if not stream.tell() or isinstance(error, requests.exceptions.SSLError):
            raise
        # A server that drops one upload, say for its size, may still take the others.
        fault = Fault.UNREACHABLE if stream.read(1) else Fault.UNANSWERED
        return Attempt(fault, "It broke off, or did not answer in time.")
    answered = f"It answered with HTTP {response.status_code}"
    for failures in (_FAILED_SOP_SEQUENCE, _OTHER_FAILURES_SEQUENCE):
        if isinstance(code := _first(response, failures, _FAILURE_REASON), int):
            return after_failure(code, f"{answered} and Failure Reason")
    if response.status_code not in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
        reason = f"{answered} ({responses.get(response.status_code, 'unknown').lower()})."
        if response.status_code in _REFUSALS:
            return Attempt(Fault.REFUSED, reason)
        # Behind a gateway that gave up, the server may have stored it.
        return Attempt(Fault.UNANSWERED if response.status_code >= 500 else Fault.BUSY, reason)
    # A proxy's login page also comes with 200, so only the server's own list counts.
    if _first(response, _REFERENCED_SOP_SEQUENCE) is None:
        return Attempt(Fault.UNANSWERED, "Its answer does not list the result as stored.")
    return STORED


def _first(response: requests.Response, *tags: str) -> Any:
    """The first value of an attribute in the answer, through the first item of each sequence, or None."""
    try:
        value = response.json()
        # Some servers wrap the answer in a list.
        value = value[0] if isinstance(value, list) else value
        for tag in tags:
            value = value[tag]["Value"][0]
    except (ValueError, LookupError, TypeError):
        return None
    return value
