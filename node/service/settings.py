"""The settings file."""

import ipaddress
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pipelines.errors import InputError
from pipelines.networks.device_request import DEVICE_NAMES
from sr_templates.kinds import ResultKind

if TYPE_CHECKING:
    from pipelines.findings import Thresholds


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
    return ((info.context or Path()) / value.expanduser()).absolute()


AeTitle = Annotated[str, AfterValidator(_ae_title)]
Host = Annotated[str, AfterValidator(_host)]
Port = Annotated[int, Field(ge=1, le=65535), BeforeValidator(_not_a_switch)]
Positive = Annotated[float, Field(gt=0, le=1e6), BeforeValidator(_not_a_switch)]
NotNegative = Annotated[float, Field(ge=0, le=1e6), BeforeValidator(_not_a_switch)]
Location = Annotated[Path, AfterValidator(_beside_settings)]


class SettingsTable(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False, defer_build=True
    )


class Tls(SettingsTable):
    """PEM files: our certificate and key, and the certificates that we trust."""

    certificate: Location | None = None
    key: Location | None = None
    trusted: Location

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self


class ListenerSettings(SettingsTable):
    ae_title: AeTitle
    host: Host = "127.0.0.1"
    port: Port
    quiet_seconds: NotNegative = 5
    incomplete_seconds: NotNegative = 60
    idle_seconds: Positive = 60
    drain_seconds: NotNegative = 30
    tls: Tls | None = None

    @model_validator(mode="after")
    def _has_certificate(self) -> Self:
        if self.tls and not self.tls.certificate:
            raise ValueError("tls needs a certificate and a key")
        return self


class Caller(SettingsTable):
    ae_title: AeTitle
    host: Annotated[str, AfterValidator(_host_or_network)]


class Peer(SettingsTable):
    """A DICOM node that we call."""

    ae_title: AeTitle
    host: Host
    port: Port
    tls: Tls | None = None
    timeout_seconds: Positive = 30

    @property
    def address(self) -> str:
        return f"{self.ae_title}@{self.host}:{self.port}"


class SourceSettings(Peer):
    retrieve: Literal["get", "move"] = "get"


class _Destination(SettingsTable):
    name: Annotated[str, Field(min_length=1, max_length=64)] | None = None
    kinds: Annotated[frozenset[ResultKind], Field(min_length=1)] = frozenset(ResultKind)
    numbers_only: bool = False

    def takes(self, kind: str, has_numbers: bool) -> bool:
        return kind in self.kinds and (has_numbers or not self.numbers_only)


class DicomDestination(_Destination, Peer):
    storage_commitment: bool = False


class WebDestination(_Destination):
    url: Annotated[str, AfterValidator(_url)]
    authorization_file: Location | None = None
    tls: Tls | None = None
    timeout_seconds: Positive = 30

    @property
    def address(self) -> str:
        return self.url

    @model_validator(mode="after")
    def _encrypted(self) -> Self:
        if self.tls and urlsplit(self.url).scheme != "https":
            raise ValueError("tls needs an https address")
        return self


class FolderDestination(_Destination):
    folder: Location

    @property
    def address(self) -> str:
        return str(self.folder)


def _kind_of_destination(table: Any) -> str:
    keys = table if isinstance(table, dict) else ()
    return "<web>" if "url" in keys else "<folder>" if "folder" in keys else "<dicom>"


Destination = Annotated[
    Annotated[DicomDestination, Tag("<dicom>")]
    | Annotated[WebDestination, Tag("<web>")]
    | Annotated[FolderDestination, Tag("<folder>")],
    Discriminator(_kind_of_destination),
]


class MeasurementSettings(SettingsTable):
    models_dir: Location | None = None
    fat_below_hu: Annotated[float, Field(ge=-1000, le=3000)] | None = None
    bone_above_hu: Annotated[float, Field(ge=-1000, le=3000)] | None = None
    timeout_seconds: Positive = 600
    device: Annotated[str, AfterValidator(_device)] = "auto"

    @property
    def thresholds(self) -> "Thresholds":
        from pipelines.findings import Thresholds

        return Thresholds(**self.model_dump(include={"fat_below_hu", "bone_above_hu"}, exclude_none=True))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        given = self.fat_below_hu is not None or self.bone_above_hu is not None
        if given and self.thresholds.fat_below_hu >= self.thresholds.bone_above_hu:
            raise ValueError("fat_below_hu must be less than bone_above_hu")
        return self


class LimitSettings(SettingsTable):
    instance_mb: Positive = 2048
    decoded_mb: Positive = 2048
    instances_per_study: Annotated[int, Field(ge=1)] = 20_000
    associations: Annotated[int, Field(ge=1, le=200)] = 32
    free_disk_mb: Annotated[float, Field(ge=0)] = 1024


class Retention(SettingsTable):
    images_days: NotNegative = 14
    identities_days: NotNegative = 365


class ReviewPolicy(SettingsTable):
    hold: Literal["never", "doubtful", "always"] = "never"
    keep_for_training: bool = False


class Monitoring(SettingsTable):
    host: Host = "127.0.0.1"
    port: Port


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Console(SettingsTable):
    host: Host = "127.0.0.1"
    port: Port
    certificate: Location | None = None
    key: Location | None = None
    idle_minutes: Positive = 15

    @model_validator(mode="after")
    def _private(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        if not self.certificate and not is_loopback(self.host):
            raise ValueError("beyond loopback it needs a certificate and a key")
        return self


class Settings(SettingsTable):
    data_dir: Location
    listener: ListenerSettings
    callers: Annotated[tuple[Caller, ...], Field(min_length=1)]
    destinations: Annotated[tuple[Destination, ...], Field(min_length=1)]
    source: SourceSettings | None = None
    measurement: MeasurementSettings = Field(default_factory=MeasurementSettings)
    limits: LimitSettings = Field(default_factory=LimitSettings)
    retention: Retention = Field(default_factory=Retention)
    review: ReviewPolicy = Field(default_factory=ReviewPolicy)
    monitoring: Monitoring | None = None
    console: Console | None = None

    @property
    def named_destinations(self) -> dict[str, Destination]:
        """The outbox knows a destination by this name. An AE title outlasts a corrected host or port."""
        titles = Counter(each.ae_title for each in self.destinations if isinstance(each, Peer))
        return {
            each.name
            or (
                each.ae_title if isinstance(each, Peer) and titles[each.ae_title] == 1 else each.address
            ): each
            for each in self.destinations
        }

    @model_validator(mode="after")
    def _distinct_destinations(self) -> Self:
        if len(self.named_destinations) < len(self.destinations):
            raise ValueError("two destinations are the same; give each its own name")
        return self


def _describe(error: Any) -> str:
    parts = [f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in error["loc"]]
    setting = "".join(part for part in parts if not part.startswith(".<")).lstrip(".")
    if error["type"] == "missing":
        return f"{setting} is missing"
    if error["type"] == "extra_forbidden":
        return f"{setting} is not a setting"
    if error["type"] == "tuple_type":
        return f"{setting} is a list: head each entry with [[{setting}]]"
    if error["type"] == "model_type":
        return f"{setting} must be a table"
    value = error["input"]
    # An address may hold a password.
    shown = f" = {value!r}" if isinstance(value, str | int | float) and not setting.endswith("url") else ""
    return f"{setting}{shown}: {error['msg'].removeprefix('Value error, ')}".removeprefix(": ")


# What text from a web page or a word processor brings with it.
_PASTED = set("\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}“”„")


def load_settings(path: Path) -> Settings:
    """Read and check a settings file. Relative paths in it start at its own folder."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        return Settings.model_validate(tomllib.loads(text), context=path.parent)
    except FileNotFoundError as error:
        raise InputError(f"The settings file {path} does not exist. Give yours with --config.") from error
    except OSError as error:
        raise InputError(f"The settings file {path} cannot be read: {error.strerror}.") from error
    except tomllib.TOMLDecodeError as error:
        pasted = " It has no-break spaces or curly quotes: type plain ones." if set(text) & _PASTED else ""
        raise InputError(f"{path} is not TOML saved as UTF-8: {error}.{pasted}") from error
    except ValidationError as error:
        # pydantic also calls a list too short when it has dropped a faulty entry.
        faults = [each for each in error.errors() if each["type"] != "too_short" or not each["input"]]
        raise InputError(f"{path}: {'; '.join(map(_describe, faults[:3]))}.") from error
