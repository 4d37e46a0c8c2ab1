"""The pages, and what their buttons do. A page about patients is logged before it is shown."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import TypeVar

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from werkzeug import Response

from node.admin import actions, details
from node.admin.checks import check_destination
from node.admin.quality import STATUSES, VERDICTS, quality_of
from node.admin.search import list_studies, related_studies
from node.admin.status import status_of
from node.console.plots import SIDE, Plot
from node.console.roles import Role, open_to
from node.lifecycle import training
from node.records import audit as audit_log
from node.records.tables import IN_PROGRESS, LARGEST_ID, Event, Study, StudyState
from node.text import counted, number_ranges
from pipelines.errors import InputError
from pipelines.findings import KIND_NAMES

PAGE_ROWS = 50
_PERIODS = (3, 12, 0)

Row = TypeVar("Row", Study, Event)
pages = Blueprint("pages", __name__)


@pages.get("/")
def overview() -> str:
    return render_template("overview.html", status=status_of(g.site), held_up=g.held_up())


@pages.get("/studies")
@open_to(*Role)
def studies() -> str:
    search = _search()
    found = list_studies(
        g.site,
        state=search.get("state"),
        query=search.get("query"),
        undelivered="undelivered" in search,
        held="held" in search,
        limit=PAGE_ROWS + 1,
        before=_number("before"),
    )
    rows, older = _page(found)
    actions.note_listed(g.site, rows, g.login.actor)
    return render_template(
        "studies.html",
        studies=rows,
        older=older,
        search=search,
        states=StudyState,
        today=date.today(),
    )


@pages.get("/studies/<int:number>")
@open_to(*Role)
def study(number: int) -> str:
    found = _study(number)
    events = audit_log.latest(g.site.database, audit_log.Search(study_id=number, with_views=False), PAGE_ROWS)
    _log("Saw the study.", number)
    if related := related_studies(g.site, found):
        actions.note_listed(g.site, related, g.login.actor)
    return render_template(
        "study.html",
        study=found,
        events=events,
        related=related,
        busy=found.state in IN_PROGRESS,
        has_files=not found.purged or training.is_kept(g.site, found.key),
    )


@pages.get("/studies/<int:number>/key-images/<int:result_id>.png")
@open_to(*Role)
def key_image(number: int, result_id: int) -> Response:
    for result, path in details.key_images(g.site, _study(number)).items():
        if result.id == result_id:
            _log(f"Saw the key image {result.sop_instance_uid}.", number)
            return Response(details.png_of(path), mimetype="image/png")
    abort(404, "That key image has been replaced or deleted.")


@pages.get("/quality")
@open_to(*Role)
def quality() -> str:
    months, scanner = request.args.get("months", 12, type=int), request.args.get("scanner") or None
    if months not in _PERIODS:
        abort(400, "The period is 3 or 12 months, or 0 for all time.")
    return render_template(
        "quality.html",
        quality=quality_of(g.site, months, scanner),
        months=months,
        scanner=scanner,
        periods=_PERIODS,
        statuses=STATUSES,
        verdicts=VERDICTS,
        sum_of=lambda tally, outcomes: sum(tally[each] for each in outcomes),
        kinds=KIND_NAMES,
        plot=Plot.of,
        side=SIDE,
    )


@pages.get("/audit")
def audit() -> str:
    search = _search()
    wanted = audit_log.Search(
        study=search.get("study"),
        study_id=_number("number"),
        action=search.get("action"),
        user=search.get("user"),
        text=search.get("text"),
        since=_day(search.get("since")),
        until=_day(search.get("until"), later=1),
        with_views="no_views" not in search,
    )
    rows, older = _page(audit_log.latest(g.site.database, wanted, PAGE_ROWS + 1, _number("before")))
    _log(f"Listed audit rows: {number_ranges(each.id for each in rows)}.", action="viewed_log")
    return render_template(
        "audit.html",
        events=rows,
        older=older,
        search=search,
        number=wanted.study_id,
        known_actions=audit_log.actions_in(g.site.database),
    )


@pages.post("/<any(studies, audit):page>")
@open_to(*Role)
def search(page: str) -> Response:
    terms = {name: value.strip() for name, value in request.form.items() if name != "token" and value.strip()}
    return redirect(url_for(f".{page}", search=g.login.remember(terms) if terms else None), 303)


@pages.post("/studies/<int:number>/retry")
def retry(number: int) -> Response:
    actions.retry(g.site, number, g.login.actor)
    return _done("The study will be measured again.", url_for(".study", number=number))


@pages.post("/studies/<int:number>/resend")
def resend(number: int) -> Response:
    queued = actions.resend(g.site, number, g.login.actor, request.form.get("destination") or None)
    return _done(f"Put {counted(queued, 'result')} in the outbox.", url_for(".study", number=number))


@pages.post("/studies/<int:number>/discard")
def discard(number: int) -> Response:
    actions.discard(g.site, number, g.login.actor)
    return _done("The study's files are deleted.", url_for(".study", number=number))


@pages.post("/studies/<int:number>/choose")
def choose(number: int) -> Response:
    right = sorted(set(request.form.getlist("right", type=int)))
    if not right:
        return _done("Tick the study whose patient is right.", url_for(".study", number=number), "bad")
    actions.choose(g.site, right, g.login.actor)
    return _done("The conflict is resolved.", url_for(".study", number=right[0]))


@pages.post("/retry")
def retry_failed() -> Response:
    failed = list_studies(g.site, state=StudyState.FAILED, limit=None)
    for each in failed:
        actions.retry(g.site, each.id, g.login.actor)
    return _done(f"{counted(len(failed), 'study')} will be measured again.", url_for(".overview"))


@pages.post("/resend")
def resend_undelivered() -> Response:
    queued = sum(
        actions.resend(g.site, each.id, g.login.actor, all_results=False)
        for each in list_studies(g.site, undelivered=True, limit=None)
    )
    return _done(f"Put {counted(queued, 'result')} in the outbox.", url_for(".overview"))


@pages.post("/check")
def check() -> Response:
    name = request.form["destination"]
    if name not in g.site.settings.named_destinations:
        abort(404, "The settings name no such destination.")
    outcome = check_destination(g.site.settings, name, status_of(g.site).troubles[name])
    summary = f"{outcome.subject} {'passed' if outcome.passed else 'failed'} the test. {outcome.words}"
    _log(summary, action="tested")
    return _done(summary, url_for(".overview"), "" if outcome.passed else "bad")


def _log(summary: str, number: int | None = None, action: str = "viewed") -> None:
    actions.note(g.site, action, summary, g.login.actor, number)


def _done(message: str, address: str, tone: str = "") -> Response:
    g.login.message, g.login.message_tone = message, tone
    return redirect(address, 303)


def _study(number: int) -> Study:
    try:
        return actions.get_study(g.site, number)
    except InputError as error:
        abort(404, str(error))


def _search() -> dict[str, str]:
    """The terms of a posted search, or those of a link from the overview."""
    if "search" not in request.args:
        return {name: request.args[name] for name in ("state", "undelivered", "held") if name in request.args}
    return g.login.searches.get(request.args["search"]) or abort(404, "That search has expired.")


def _number(name: str) -> int | None:
    number = request.args.get(name, type=int)
    if name in request.args and (number is None or not 0 <= number <= LARGEST_ID):
        abort(400, f"The address needs a row's number for “{name}”.")
    return number


def _day(text: str | None, later: int = 0) -> datetime | None:
    """Local midnight, so many days later."""
    if text is None:
        return None
    with suppress(ValueError, OverflowError):
        return (datetime.strptime(text, "%Y-%m-%d") + timedelta(days=later)).astimezone()
    abort(400, "Write dates like 2025-03-01.")


def _page(found: Sequence[Row]) -> tuple[Sequence[Row], int | None]:
    """The rows to show, and the key of the next page if there is one."""
    return found[:PAGE_ROWS], found[PAGE_ROWS - 1].id if len(found) > PAGE_ROWS else None
