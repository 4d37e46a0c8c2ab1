"""Keyed pseudonyms. Whoever has the key can compute the pseudonym of a known ID; nobody can reverse one."""

import hmac
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from node.analysis.stored_finding import Origin, StoredFinding, StoredVerdict
from pipelines.errors import InputError, warn

_IDENTIFIERS = ("path", "source", "patient_id", "study_uid", "sop_instance_uid", "accession_number")
_SAFE_KEY_BYTES = 16
_SHIFT_DAYS = range(366, 3653)
# The rare values above these would single a patient out.
_OLDEST_YEARS, _TALLEST_CM, _HEAVIEST_KG = 90, 200, 150
_SIZE_STEP = 5

_Entry = TypeVar("_Entry", bound=Origin)


@dataclass(frozen=True)
class Pseudonyms:
    key: bytes = field(repr=False)

    @classmethod
    def read(cls, path: Path, out: Path) -> "Pseudonyms":
        """A byte order mark or a line's end, which an editor may add, is no part of the key."""
        if path.resolve().is_relative_to(out.resolve()):
            raise InputError(f"{path}: Keep the key outside the output folder, which you may pass on.")
        key = path.read_bytes().removeprefix(b"\xef\xbb\xbf").strip()
        if len(key) < _SAFE_KEY_BYTES:
            advice = "Make a key with: openssl rand -hex 32"
            if not key:
                raise InputError(f"{path}: The file is empty. {advice}")
            warn(f"{path}: A key this short can be guessed, and the pseudonyms with it. {advice}")
        return cls(key)

    def of(self, text: str) -> str:
        """It starts with a letter, so that a spreadsheet never takes it for a number."""
        return "p" + hmac.new(self.key, text.encode(errors="surrogateescape"), "sha256").hexdigest()[:20]

    def hide(self, entry: _Entry) -> _Entry:
        hidden: dict[str, Any] = {key: self.of(text) for key in _IDENTIFIERS if (text := getattr(entry, key))}
        if entry.age_years is not None:
            hidden["age_years"] = min(int(entry.age_years), _OLDEST_YEARS)
        for key, most in (("height_cm", _TALLEST_CM), ("weight_kg", _HEAVIEST_KG)):
            if size := getattr(entry, key):
                hidden[key] = min(_SIZE_STEP * round(size / _SIZE_STEP), most)
        if isinstance(entry, StoredFinding) and (review := entry.review):
            # The time of a review gives away that of the study, and a reader's words may name anyone.
            kept = review.model_dump(include={"verdict", "blind", "touched"}, exclude_unset=True)
            hidden["review"] = StoredVerdict(**kept, by=self.of(review.by), at="")
        return entry.changed(**hidden, study_date=self._shifted_date(entry))

    def _shifted_date(self, entry: Origin) -> str | None:
        """All of a patient's dates move back by the same number of days, which keeps their intervals."""
        secret = hmac.digest(self.key, b"\0" + (entry.patient_id or entry.study_uid).encode(), "sha256")
        shift = timedelta(_SHIFT_DAYS[int.from_bytes(secret) % len(_SHIFT_DAYS)])
        with suppress(ValueError, OverflowError):
            return f"{datetime.strptime(entry.study_date or '', '%Y%m%d') - shift:%Y%m%d}"
        return None
