"""Sending by STOW-RS."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from io import BytesIO

import requests
from pydicom import Dataset

from node.delivery.attempt import Attempt, NotNow, Refused, Stored
from node.network import tls
from node.network.calling import Unreachable
from node.service.settings import WebDestination
from sr_templates.fallback import as_comprehensive_sr
from sr_templates.kinds import SOP_CLASSES, ResultKind

_REFERENCED_SOP_SEQUENCE = "00081199"
_REFUSALS = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
)


def send(destination: WebDestination, results: Sequence[Dataset]) -> Iterator[Attempt]:
    with _session(destination) as session:
        for result in results:
            attempt = _store(session, destination, result)
            if isinstance(attempt, Refused) and result.SOPClassUID == SOP_CLASSES[ResultKind.REPORT]:
                attempt = _store(session, destination, as_comprehensive_sr(result))
            yield attempt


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
        raise Unreachable(f"{destination.url} answered with HTTP {response.status_code}.")


@contextmanager
def _session(destination: WebDestination) -> Iterator[requests.Session]:
    with requests.Session() as session:
        # Results go to the configured address alone, never through a proxy from the environment.
        session.trust_env = False
        session.headers["Accept"] = "application/dicom+json"
        if destination.tls:
            tls.client_context(destination.tls)
            session.verify = str(destination.tls.trusted)
            if destination.tls.certificate:
                session.cert = (str(destination.tls.certificate), str(destination.tls.key))
        try:
            if destination.authorization_file:
                session.headers["Authorization"] = destination.authorization_file.read_text(
                    "utf-8-sig"
                ).strip()
            yield session
        except requests.exceptions.SSLError as error:
            raise Unreachable(f"TLS with {destination.url} failed. Check the certificates.") from error
        except (requests.exceptions.InvalidHeader, UnicodeError) as error:
            raise Unreachable(f"{destination.authorization_file} must hold one line of ASCII.") from error
        except requests.RequestException as error:
            raise Unreachable(f"{destination.url} did not answer.") from error
        except OSError as error:
            raise Unreachable(f"{error.filename} cannot be read: {error.strerror}.") from error


def _store(session: requests.Session, destination: WebDestination, result: Dataset) -> Attempt:
    boundary = uuid.uuid4().hex
    body = BytesIO()
    result.save_as(body, enforce_file_format=True)
    response = session.post(
        f"{destination.url}/studies",
        data=b"--%b\r\nContent-Type: application/dicom\r\n\r\n%b\r\n--%b--\r\n"
        % (boundary.encode(), body.getvalue(), boundary.encode()),
        headers={"Content-Type": f'multipart/related; type="application/dicom"; boundary={boundary}'},
        timeout=destination.timeout_seconds,
        allow_redirects=False,
    )
    reason = f"It answered with HTTP {response.status_code}."
    if response.status_code not in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
        return Refused(reason) if response.status_code in _REFUSALS else NotNow(reason)
    # A proxy's login page also comes with 200, so only the server's own list counts.
    try:
        stored = response.json()[_REFERENCED_SOP_SEQUENCE]["Value"]
    except (ValueError, LookupError, TypeError):
        stored = None
    return Stored.of(result) if stored else NotNow("Its answer does not list the result as stored.")
