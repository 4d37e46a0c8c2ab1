"""The tables of the review. Neither holds a patient's name or ID."""

from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from node.analysis.stored_finding import StoredFinding
from node.records.finding_column import FindingColumn
from node.records.tables import Base


class StoredProposal(Base):
    """A finding that a reader can open. It goes when retention deletes its study's files.

    `name` names its file, and `automatic` is its entry of findings.json without the outlines. `files` are the
    names of the images behind it, and `images` tells their pixels and sides from any others. `doubt` says why
    it comes first on the worklist.
    """

    __tablename__ = "proposals"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    kind: Mapped[str]
    name: Mapped[str]
    automatic: Mapped[StoredFinding] = mapped_column(FindingColumn)
    files: Mapped[list[str]] = mapped_column(JSON)
    images: Mapped[list[str]] = mapped_column(JSON)
    changes: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    waiting: Mapped[bool] = mapped_column(default=False, index=True)
    held: Mapped[bool] = mapped_column(default=False)
    doubt: Mapped[str] = mapped_column(default="")


class StoredReview(Base):
    """One reader's verdict on one finding. Rows are never deleted.

    `automatic` and `reviewed` are the finding before and after, as entries of findings.json without the
    outlines. `changes` has the side, if the reader changed it, and under "shapes" each mark that was moved.
    `current` ends with the next verdict, or when the images that were reviewed are replaced.
    """

    __tablename__ = "reviews"

    id: Mapped[int] = mapped_column(primary_key=True)
    study_id: Mapped[int] = mapped_column(ForeignKey("studies.id"), index=True)
    kind: Mapped[str]
    source: Mapped[str] = mapped_column(index=True)
    side: Mapped[str | None]
    verdict: Mapped[str]
    by: Mapped[str]
    at: Mapped[float] = mapped_column(index=True)
    reason: Mapped[str] = mapped_column(default="")
    touched: Mapped[bool]
    changes: Mapped[dict[str, Any]] = mapped_column(JSON, default=dict)
    images: Mapped[list[str]] = mapped_column(JSON, default=list)
    automatic: Mapped[StoredFinding] = mapped_column(FindingColumn)
    reviewed: Mapped[StoredFinding] = mapped_column(FindingColumn)
    current: Mapped[bool] = mapped_column(default=True)
