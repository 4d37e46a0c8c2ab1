"""The settings file."""

import ipaddress
import tomllib
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError, model_validator

from node.setting_values import (
    AeTitle,
    Count,
    Device,
    Host,
    HostOrNetwork,
    Hounsfield,
    Location,
    Megabytes,
    NotNegative,
    Port,
    Positive,
    Url,
)
from pipelines.errors import InputError
from sr_templates.kinds import ResultKind

if TYPE_CHECKING:
    from pipelines.findings import Thresholds


class SettingsTable(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False, defer_build=True
    )


class _KeyPair(SettingsTable):
    """Our certificate and its key, as PEM files."""

    certificate: Location | None = None
    key: Location | None = None

    @model_validator(mode="after")
    def _paired(self) -> Self:
        if (self.certificate is None) != (self.key is None):
            raise ValueError("certificate and key go together")
        return self


class Tls(_KeyPair):
    trusted: Location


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
    host: HostOrNetwork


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
    deflate: bool = False


class WebDestination(_Destination):
    url: Url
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
    accept_models: bool = False
    fat_below_hu: Hounsfield | None = None
    bone_above_hu: Hounsfield | None = None
    remaining_muscle: Literal["envelope", "largest_island"] = "envelope"
    timeout_seconds: Positive = 600
    device: Device = "auto"

    @property
    def thresholds(self) -> "Thresholds":
        from pipelines.findings import Thresholds

        names = {"fat_below_hu", "bone_above_hu", "remaining_muscle"}
        return Thresholds(**self.model_dump(include=names, exclude_none=True))

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        given = self.fat_below_hu is not None or self.bone_above_hu is not None
        if given and self.thresholds.fat_below_hu >= self.thresholds.bone_above_hu:
            raise ValueError("fat_below_hu must be less than bone_above_hu")
        return self


class LimitSettings(SettingsTable):
    instance_mb: Positive = 2048
    decoded_mb: Positive = 2048
    instances_per_study: Count = 20_000
    associations: Annotated[Count, Field(le=200)] = 32
    free_disk_mb: Megabytes = 1024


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


class Console(_KeyPair):
    host: Host = "127.0.0.1"
    port: Port
    idle_minutes: Positive = 15

    @model_validator(mode="after")
    def _private(self) -> Self:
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

        def default_name(each: Destination) -> str:
            return each.ae_title if isinstance(each, Peer) and titles[each.ae_title] == 1 else each.address

        return {each.name or default_name(each): each for each in self.destinations}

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
