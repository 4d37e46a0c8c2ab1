"""The types of the values in the settings file."""

import ipaddress
import re
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from pipelines.networks.device_request import DEVICE_NAMES


def _ae_title(value: str) -> str:
    if not re.fullmatch(r"[ -\[\]-~]{1,16}", value):
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return value


def _host(value: str) -> str:
    if re.fullmatch(r"(?=.*[A-Za-z])([\w-]{1,63}\.)*[\w-]{1,63}\.?", value, re.ASCII):
        return value
    try:
        return str(ipaddress.ip_address(value))
    except ValueError:
        raise ValueError("expected a host name or an IP address, without a port") from None


def _host_or_network(value: str) -> str:
    return str(ipaddress.ip_network(value)) if "/" in value else _host(value)


def _device(value: str) -> str:
    if not re.fullmatch(DEVICE_NAMES, value.lower()):
        raise ValueError("expected auto, cpu, cuda, or a GPU such as cuda:1")
    return value.lower()


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.port == 0:
        raise ValueError("expected an address such as https://pacs.example/dicom-web")
    if parts.username is not None:
        raise ValueError("put the password in authorization_file, not in the address")
    return value.rstrip("/")


def _beside_settings(value: Path, info: ValidationInfo) -> Path:
    if value == Path() or not str(value).isprintable() or "\N{REPLACEMENT CHARACTER}" in str(value):
        raise ValueError("expected a path, in a file saved as UTF-8")
    if "\\" in str(value):
        raise ValueError("a Windows path means nothing here: mount the share, and give its mount point")
    return ((info.context or Path()) / value.expanduser()).absolute()


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
HostOrNetwork = Annotated[str, AfterValidator(_host_or_network)]
Url = Annotated[str, AfterValidator(_url)]
Device = Annotated[str, AfterValidator(_device)]
Location = Annotated[Path, AfterValidator(_beside_settings)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_switch)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_not_a_switch)]
Positive = Annotated[float, Field(gt=0, le=1e6), BeforeValidator(_not_a_switch)]
NotNegative = Annotated[float, Field(ge=0, le=1e6), BeforeValidator(_not_a_switch)]
Megabytes = Annotated[float, Field(ge=0), BeforeValidator(_not_a_switch)]
Hounsfield = Annotated[float, Field(ge=-1000, le=3000), BeforeValidator(_not_a_switch)]
