"""What a row of the catalogue holds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pipelines.findings import Muscle


class Unit(NamedTuple):
    """`symbol` follows the number in text. `scale` turns the stored number into the one that is shown."""

    symbol: str
    ucum: str
    name: str
    scale: int = 1


PERCENT = Unit("%", "%", "%", scale=100)
RATIO = Unit("", "{ratio}", "ratio")
# People read it in per cent, and a report holds it as a ratio.
SHARE = Unit("%", "{ratio}", "ratio", scale=100)
DEGREE = Unit("°", "deg", "deg")
MILLIMETRE = Unit(" mm", "mm", "mm")
SQUARE_MILLIMETRE = Unit(" mm²", "mm2", "mm2")
MILLILITRE = Unit(" ml", "ml", "ml")
HOUNSFIELD_UNIT = Unit(" HU", "[hnsf'U]", "HU")
SIGN = Unit("", "", "true if positive")


class StandardCode(NamedTuple):
    value: str
    scheme: str
    meaning: str


# What a radiograph must offer for a value. In turn: a true AP view; an unaltered humerus at the patient's
# side; a clear tuberosity; a head that does not touch the acromion; a pixel spacing; the distance's two ends.
Need = Literal["true_ap", "humerus", "tuberosity", "open_space", "scale", "ends"]


@dataclass(frozen=True)
class Group:
    """Measurements that are read from the same marks, and stand together in `findings.json` and the table.

    Each is taken once for each of `muscles`; None stands for the shoulder as a whole. A radiograph's value is
    withheld for the first of its `needs` that is unmet. The other fields are templates. In them
    `{uncertainty}` is the key with "_uncertainty" added, before a "_deg" at its end.
    """

    read_on: Literal["section", "volume", "bone", "radiograph"]
    muscles: tuple[Muscle | None, ...] = (None,)
    needs: tuple[Need, ...] = ()
    path: str = "{key}"
    uncertainty_path: str = "{uncertainty}"
    column: str = "{key}"
    uncertainty_column: str = "{uncertainty}"


@dataclass(frozen=True)
class Measurement:
    """One kind of number. Every output is made from these fields.

    - `decimals` is the precision in text, after the unit's scale.
    - `code` names it in a report, for good. A string is a code of our private scheme; with `{muscle}` in it,
      each muscle has its own. A measurement without a code never goes to the PACS.
    - `interval_code` names the half-width of its 90% interval, and is None if it has no interval.
    - A finding that has a `main` measurement is "measured", and one with other numbers only is "partial".
    - `directions` name a negative and a positive number in text, since authors differ over the sign.
    - Below `detection_limit`, text says "none detected" in place of the number.
    """

    key: str
    label: str
    unit: Unit
    decimals: int
    group: Group
    definition: str
    code: str | StandardCode | None = None
    interval_code: str | None = None
    main: bool = False
    directions: tuple[str, str] | None = None
    detection_limit: float | None = None

    def __repr__(self) -> str:
        return f"<{self.label}>"

    @property
    def data_definition(self) -> str:
        """For those who read the stored number, which has a sign."""
        sign = f" As a number, {self.directions[0]} is negative." if self.directions else ""
        return self.definition + sign

    def column(self, muscle: Muscle | None = None) -> str:
        """Its name in the cohort table, which no other value has."""
        return self.fill(self.group.column, muscle)

    def fill(self, template: str, muscle: Muscle | None = None) -> str:
        stem = self.key.removesuffix("_deg")
        uncertainty = f"{stem}_uncertainty{self.key[len(stem) :]}"
        return template.format(key=self.key, uncertainty=uncertainty, muscle=muscle)

    def text(self, number: float, uncertainty: float | None = None) -> str:
        """Such as "33.0 ± 2.1°" or "7 ± 6° retroversion"."""
        if self.unit == SIGN:
            return "positive" if number else "negative"
        if self.detection_limit and number < self.detection_limit:
            return "none detected"
        return f"{self.size(number, uncertainty)} {self.direction(number)}".rstrip()

    def size(self, number: float, uncertainty: float | None = None) -> str:
        """The number with its interval and unit. Where it has a direction, it has no sign."""
        parts = (
            each for each in (abs(number) if self.directions else number, uncertainty) if each is not None
        )
        return " ± ".join(f"{self.unit.scale * each:z.{self.decimals}f}" for each in parts) + self.unit.symbol

    def direction(self, number: float) -> str:
        """Empty for a number that rounds to nothing."""
        shown = round(self.unit.scale * number, self.decimals)
        return self.directions[int(shown > 0)] if self.directions and shown else ""
