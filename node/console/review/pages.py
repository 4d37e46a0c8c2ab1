"""The worklist and the review page. The application provides `g.exams`."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from pydantic import ValidationError
from werkzeug import Response

from node.console.roles import Role, open_to
from node.review.exam import Exam, OvertakenError
from node.review.marks import LONGEST_REASON, Landmarks, Marks
from node.storage.folder import key_of

if TYPE_CHECKING:
    from node.review.proposal import Proposal

REASONS = (
    "The view or the scan is not suitable",
    "The marks are not on the right structures",
    "An implant, a fracture or an artefact prevents measuring",
    "The wrong side or the wrong patient",
)
_MEASURED_AGAIN = "The study has been measured again. Look at it once more."
_LARGEST_BODY_BYTES = 2**20
# For this long the exam that a reader opened last counts as open, and "next" leads other readers past it.
_OPEN_SECONDS = 300
_Model = TypeVar("_Model")

review = open_to(Role.READER)(
    Blueprint("review", __name__, "static", "/static", "templates", url_prefix="/review")
)


@dataclass
class _Round:
    """A reader's way through the exams since they last saw the worklist."""

    passed: set[str] = field(default_factory=set)
    open_key: str | None = None
    opened_at: float = 0.0


@review.get("")
def worklist() -> str:
    _rounds().pop(g.exams.reader, None)
    found = g.exams.worklist()
    keys = ", ".join(each.key for each in [*found.waiting, *found.reviewed])
    g.exams.note_view(f"Listed for review: {keys or 'none'}.")
    return render_template("review/worklist.html", worklist=found, others=_open_elsewhere())


@review.get("/next")
def next_exam() -> Response:
    """The first that no other reader has open. `onward` passes those that this reader has seen, and ends
    where only other readers' are left."""
    keys, taken = [each.key for each in g.exams.worklist().waiting], _open_elsewhere()
    if "onward" in request.args:
        key = next((each for each in keys if each not in taken and each not in _round().passed), None)
    else:
        key = min(keys, key=lambda each: each in taken, default=None)
    return redirect(url_for(".exam", key=key) if key else url_for(".worklist"), 303)


@review.get("/<key>")
def exam(key: str) -> str | Response:
    from node.console.review.display import finding_json, report_json

    opened, reader = g.exams.open(key), g.exams.reader
    if opened.key != key:
        return redirect(url_for(".exam", key=opened.key), 303)
    # First, so that "next" also leads past an exam that fails to open.
    other, own = _open_elsewhere().get(key), _round()
    own.passed.add(key)
    own.open_key, own.opened_at = key, time.monotonic()
    findings = [finding_json(each) | _links(key, each) for each in opened.proposals]
    g.exams.note_view("Opened the review page.", key)
    script = {
        "findings": sorted(findings, key=lambda each: not each["must_see"]),
        "reported": report_json(opened.proposals, {each.id: each.marks for each in opened.proposals}, reader),
        "report": url_for(".report", key=key),
        "section": url_for(".section"),
        "destination": "PACS" if "login" in g else "report",
        "version": opened.version,
        "token": g.login.form_token if "login" in g else "",
        "next": url_for(".next_exam", onward=""),
        "worklist": url_for(".worklist"),
    }
    return render_template(
        "review/exam.html",
        exam=opened,
        script=script,
        notices=[*opened.notices, *([f"{other} has this study open too."] if other else [])],
        reasons=REASONS,
        longest_reason=LONGEST_REASON,
    )


@review.get("/<key>/<proposal>/image")
def image(key: str, proposal: str) -> Response:
    """With the `guidance` for a CT, the image is that of the finding as it is then."""
    from node.console.review.display import base_json, image_bytes

    found, view = _proposal(key, proposal), request.args.get("view", type=int)
    guidance = _valid(Marks.model_validate_json, request.args.get("guidance", "{}"))
    base = base_json(found, guidance)
    if not base["tools"] or view not in (None, *range(base.get("views", 0))):
        abort(404, "That finding has no such image.")
    description, pixels = image_bytes(found, found.marks_with(guidance), view)
    if not view:
        g.exams.note_view("Saw an image for review.", key)
    return Response(pixels, mimetype="application/octet-stream", headers={"X-Image": json.dumps(description)})


@review.get("/<key>/<proposal>/scan")
def scan(key: str, proposal: str) -> Response:
    found = _proposal(key, proposal)
    if not found.can_measure_again:
        abort(404, "That finding has no scan to show.")
    g.exams.note_view("Saw the scan for review.", key)
    return Response(found.ask_worker(None), mimetype="application/octet-stream")


@review.post("/<key>/<proposal>/again")
def again(key: str, proposal: str) -> dict[str, Any]:
    from node.console.review.display import base_json

    return base_json(_proposal(key, proposal), _valid(Marks.model_validate, _body()))


@review.post("/section")
def section() -> dict[str, Any]:
    return _valid(Landmarks.model_validate, _body()).section.model_dump()


@review.post("/<key>/<proposal>/measure")
def measure(key: str, proposal: str) -> dict[str, Any]:
    from node.console.review.display import numbers_json

    found = _proposal(key, proposal)
    return numbers_json(found, _marks(found, _body()), request.args.get("moved"))


@review.post("/<key>/report")
def report(key: str) -> dict[str, Any]:
    from node.console.review.display import report_json

    opened = g.exams.open(key)
    return report_json(opened.proposals, _marks_of(opened, _body()), g.exams.reader)


@review.post("/<key>/<proposal>/key-images")
def key_images(key: str, proposal: str) -> Response:
    from node.console.review.display import key_images_png

    if (found := _proposal(key, proposal)).blind:
        abort(403, "A blind reader does not see the key images.")
    png = key_images_png(found, _marks(found, _body()), g.exams.reader)
    g.exams.note_view("Saw the key images for review.", key)
    return Response(png, mimetype="image/png")


@review.post("/<key>")
def sign(key: str) -> dict[str, str]:
    body, opened = _body(), g.exams.open(key)
    opened.check_version(body.get("version", ""))
    message = g.exams.sign(opened, _marks_of(opened, body.get("marks")))
    _round().open_key = None
    return {"message": message}


def _body() -> dict[str, Any]:
    request.max_content_length = _LARGEST_BODY_BYTES
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    return body if isinstance(body, dict) else abort(400, "The request must be a JSON object.")


def _valid(validate: Callable[[Any], _Model], given: object) -> _Model:
    try:
        return validate(given)
    except ValidationError as error:
        abort(400, f"The marks cannot be read: {error.errors()[0]['msg']}.")


def _marks(proposal: "Proposal", changes: object) -> Marks:
    return proposal.marks_with(_valid(Marks.model_validate, changes))


def _marks_of(exam: Exam, given: object) -> dict[str, Marks]:
    if not isinstance(given, dict):
        abort(400, "The request needs the marks of each of the study's findings.")
    if given.keys() != {each.id for each in exam.proposals}:
        raise OvertakenError(_MEASURED_AGAIN)
    return {each.id: _marks(each, given[each.id]) for each in exam.proposals}


def _links(key: str, proposal: "Proposal") -> dict[str, str]:
    """The finding's addresses, and the name under which the browser keeps unsaved changes to it."""
    views = ("image", "scan", "again", "measure", "key_images")
    addresses = {view: url_for(f".{view}", key=key, proposal=proposal.id) for view in views}
    # Two folders can have a proposal of the same name, and be served on the same port in turn.
    return addresses | {"draft": key_of(g.exams.reader, str(proposal.file.absolute()), str(proposal.blind))}


def _proposal(key: str, id: str) -> "Proposal":
    found = (each for each in g.exams.open(key).proposals if each.id == id)
    if proposal := next(found, None):
        return proposal
    raise OvertakenError(_MEASURED_AGAIN)


def _rounds() -> dict[str, _Round]:
    return current_app.extensions.setdefault("review", {})


def _round() -> _Round:
    return _rounds().setdefault(g.exams.reader, _Round())


def _open_elsewhere() -> dict[str, str]:
    """The other readers, by the exam that each has open."""
    return {
        each.open_key: reader
        for reader, each in list(_rounds().items())
        if each.open_key and reader != g.exams.reader and time.monotonic() - each.opened_at < _OPEN_SECONDS
    }
