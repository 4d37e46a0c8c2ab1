"""TLS contexts. Each side checks the other's certificate."""

import ssl

from node.settings import Tls
from pipelines.errors import InputError


def server_context(tls: Tls) -> ssl.SSLContext:
    return _context(tls, ssl.PROTOCOL_TLS_SERVER)


def client_context(tls: Tls) -> ssl.SSLContext:
    return _context(tls, ssl.PROTOCOL_TLS_CLIENT)


def _context(tls: Tls, protocol: int) -> ssl.SSLContext:
    # Not Python's default context, which since 3.13 refuses many a hospital's own authority as too lax.
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_mode = ssl.CERT_REQUIRED
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        context.load_verify_locations(tls.trusted)
    except OSError as error:
        raise InputError(f"{tls.trusted} cannot be read as PEM certificates: {error.strerror}.") from error
    if tls.certificate:
        try:
            # Without a password OpenSSL would ask the terminal for one.
            context.load_cert_chain(tls.certificate, tls.key, password="")
        except OSError as error:
            raise InputError(
                f"{tls.certificate} and {tls.key} cannot be read as a PEM certificate and its unencrypted "
                f"key: {error.strerror}."
            ) from error
    return context
