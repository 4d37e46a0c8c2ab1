"""Who may call."""

import ipaddress
import socket
from dataclasses import dataclass
from typing import Self

from node.settings import DicomDestination, Settings


@dataclass(frozen=True)
class Rights:
    """The AE titles that an address may store under, and the destinations for which it may confirm."""

    storing: frozenset[str]
    confirming: dict[str, str]

    @classmethod
    def of(cls, address: str, settings: Settings) -> Self:
        return cls(
            frozenset(caller.ae_title for caller in settings.callers if _covers(caller.host, address)),
            {
                name: each.ae_title
                for name, each in settings.named_destinations.items()
                if isinstance(each, DicomDestination) and each.storage_commitment
                if _covers(each.host, address)
            },
        )

    def confirms_for(self, ae_title: str) -> list[str]:
        return [name for name, title in self.confirming.items() if title == ae_title]

    def __bool__(self) -> bool:
        return bool(self.storing or self.confirming)


def _covers(host: str, address: str) -> bool:
    """`host` is an address, a network, or a name, which is looked up now since its address may change."""
    caller = ipaddress.ip_address(address.partition("%")[0])
    caller = getattr(caller, "ipv4_mapped", None) or caller
    try:
        return caller in ipaddress.ip_network(host)
    except ValueError:
        pass
    try:
        return any(entry[4][0] == str(caller) for entry in socket.getaddrinfo(host, None))
    except OSError:
        return False
