"""The worklist and the review page. The application provides `g.exams`, `g.reader` and `g.form_token`."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from flask import Blueprint, abort, current_app, g, redirect, render_template, request, url_for
from pydantic import ValidationError
from werkzeug import Response

from node.console.roles import Role, open_to
from node.review.exam import Exam, OvertakenError
from node.review.marks import LONGEST_REASON, Marks
from pipelines.errors import InputError

if TYPE_CHECKING:
    from node.review.proposal import Proposal

REASONS = (
    "The view or the scan is not suitable",
    "The marks are not on the right structures",
    "An implant, a fracture or an artefact prevents measuring",
    "The wrong side or the wrong patient",
)
_LARGEST_BODY_BYTES = 2**20
# So long an exam counts as open, and other readers are led past it.
_OPEN_SECONDS = 300

review = open_to(Role.READER)(
    Blueprint("review", __name__, "static", "/static", "templates", url_prefix="/review")
)


@review.get("")
def worklist() -> str:
    found = g.exams.worklist()
    keys = ", ".join(each.key for each in [*found.waiting, *found.reviewed])
    g.exams.note_view(f"Listed for review: {keys or 'none'}.")
    return render_template("review/worklist.html", worklist=found, others=_open_elsewhere())


@review.get("/next")
def next_exam() -> Response:
    """The first that no other reader has open. `onward` also passes those that this reader skipped."""
    passed = _visits() if "onward" in request.args else _open_elsewhere()
    key = next((each.key for each in g.exams.worklist().waiting if each.key not in passed), None)
    return redirect(url_for(".exam", key=key) if key else url_for(".worklist"), 303)


@review.get("/<key>")
def exam(key: str) -> str | Response:
    from node.review.display import finding_json

    opened = _exam(key)
    if opened.key != key:
        return redirect(url_for(".exam", key=opened.key), 303)
    with _refusal_as(409):
        findings = [
            finding_json(each)
            | {
                name: url_for(f".{name}", key=key, proposal=each.id)
                for name in ("image", "measure", "key_images")
            }
            for each in opened.proposals
        ]
    g.exams.note_view("Opened the review page.", key)
    other = _open_elsewhere().get(key)
    _visits()[key] = (g.reader, time.monotonic())
    script = {
        "findings": sorted(findings, key=lambda each: not each["must_see"]),
        "version": opened.version,
        "reader": g.reader,
        "token": g.form_token,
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
    from node.review.display import image_bytes

    found = _proposal(key, proposal)
    with _refusal_as(409):
        if not found.editor.tools(found.finding):
            abort(404, "That finding has no image.")
        description, pixels = image_bytes(found)
    g.exams.note_view("Saw an image for review.", key)
    return Response(pixels, mimetype="application/octet-stream", headers={"X-Image": json.dumps(description)})


@review.post("/<key>/<proposal>/measure")
def measure(key: str, proposal: str) -> dict[str, Any]:
    from node.review.display import numbers_json

    return numbers_json(_proposal(key, proposal), _marks(_body()))


@review.post("/<key>/<proposal>/key-images")
def key_images(key: str, proposal: str) -> Response:
    from node.review.display import key_images_png

    if (found := _proposal(key, proposal)).blind:
        abort(403, "A blind reader does not see the key images.")
    with _refusal_as(409):
        return Response(key_images_png(found, _marks(_body()), g.reader), mimetype="image/png")


@review.post("/<key>")
def sign(key: str) -> dict[str, str]:
    body, opened = _body(), _exam(key)
    marks = (
        {id: _marks(each) for id, each in body["marks"].items()}
        if isinstance(body.get("marks"), dict)
        else {}
    )
    with _refusal_as(409):
        opened.check_version(body.get("version", ""))
        if marks.keys() != {each.id for each in opened.proposals}:
            abort(400, "The request needs the marks of each of the study's findings.")
        message = g.exams.sign(opened, marks)
    _visits().pop(key, None)
    return {"message": message}


def _body() -> dict[str, Any]:
    request.max_content_length = _LARGEST_BODY_BYTES
    try:
        body = request.get_json()
    except RecursionError:
        body = None
    return body if isinstance(body, dict) else abort(400, "The request must be a JSON object.")


def _marks(given: object) -> Marks:
    try:
        return Marks.model_validate(given)
    except ValidationError as error:
        abort(400, f"The marks cannot be read: {error.errors()[0]['msg']}.")


@contextmanager
def _refusal_as(status: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        abort(412 if isinstance(error, OvertakenError) else status, str(error))


def _exam(key: str) -> Exam:
    with _refusal_as(409):
        return g.exams.open(key)


def _proposal(key: str, id: str) -> "Proposal":
    found = (each for each in _exam(key).proposals if each.id == id)
    return next(found, None) or abort(412, "The study has been measured again. Look at it once more.")


def _visits() -> dict[str, tuple[str, float]]:
    """Who has lately opened each exam, and when."""
    visits = current_app.extensions.setdefault("review", {})
    for key, (_, at) in list(visits.items()):
        if at < time.monotonic() - _OPEN_SECONDS:
            visits.pop(key, None)
    return visits


def _open_elsewhere() -> dict[str, str]:
    return {key: reader for key, (reader, _) in list(_visits().items()) if reader != g.reader}
