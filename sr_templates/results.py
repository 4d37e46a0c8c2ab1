"""From a study's findings to the objects that go back to the PACS."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime

from pydicom import Dataset, config

from pipelines.dicom.instance import Instance
from pipelines.findings import SOFTWARE_VERSION, AngleFinding, CuffFinding, Declined, Finding, Thresholds
from sr_templates import series, wording
from sr_templates.ct.content import ct_content
from sr_templates.header import Header
from sr_templates.history import IssuedReport, next_revision, unused_uid
from sr_templates.key_image import key_image
from sr_templates.modalities import MODALITIES
from sr_templates.pictures.figure import render_all
from sr_templates.radiograph.content import radiograph_content
from sr_templates.references import reference_to
from sr_templates.report import measurement_report
from sr_templates.source import Source
from sr_templates.uids import derive_uid

# Apart from `MODALITIES`, because these load highdicom, which drawing a picture does not need.
_CONTENT = {"ct": ct_content, "radiograph": radiograph_content}


def build_results(
    findings: Sequence[Finding],
    sources: Mapping[str, Sequence[Instance]],
    predecessors: Sequence[IssuedReport] = (),
    now: datetime | None = None,
    thresholds: Thresholds | None = None,
) -> list[Dataset]:
    """The whole result set, in the order to send it.

    `sources` maps a finding's source to its images; a finding without any gives no object. `predecessors`
    are all the reports issued for the study so far, oldest first. A result that has not changed since the
    last of them has the same UIDs again. `thresholds` are for the report of a CT that was declined.
    """
    now = now or datetime.now()
    known: dict[str, Source] = {}
    subjects: dict[object, list[tuple[Finding, Source]]] = {}
    # pydicom's complaints about a value quote it, and would put a patient's details in the log.
    with config.disable_value_validation():
        for finding in findings:
            if sources.get(finding.source) and finding.shows_shoulder:
                source = known.setdefault(finding.source, Source(finding.kind, sources[finding.source]))
                subjects.setdefault(source.subject, []).append((replace(finding, source=source.uid), source))
        return [ds for pairs in subjects.values() for ds in _result_set(pairs, predecessors, now, thresholds)]


def _result_set(
    pairs: Sequence[tuple[Finding, Source]],
    predecessors: Sequence[IssuedReport],
    now: datetime,
    thresholds: Thresholds | None,
) -> list[Dataset]:
    """For one patient, study and kind of image."""
    sources = {finding.source: source for finding, source in pairs}
    found = [finding for finding, _ in pairs]
    chosen = sorted(MODALITIES[found[0].kind].for_pacs(found), key=lambda pair: _reading_order(pair[0]))
    findings, other_views = zip(*chosen, strict=True)
    first = sources[findings[0].source]
    thresholds = thresholds if first.kind == "ct" else None
    # Even a birth date that is not valid, and so is not written, tells two patients' results apart.
    born = first.tags.text("PatientBirthDate")
    digests = [
        derive_uid(SOFTWARE_VERSION, sources[f.source].patient_and_study.texts, born, _as_shown(f))
        for f in findings
    ]
    revision = next_revision(first.subject, (digests, thresholds, other_views), predecessors, now)

    def header(shown: Sequence[Finding], place: series.Series) -> Header:
        """The UID depends on the `shown` findings alone, so a change to the other shoulder leaves it."""
        own = [digest for finding, digest in zip(findings, digests, strict=True) if finding in shown]
        uid, source = unused_uid(derive_uid(place.number, own), predecessors), sources[shown[0].source]
        return Header(source, tuple(shown), place, derive_uid(uid, "series"), uid, revision.created_at)

    # The other views are named only in the report and key images, so a new view replaces nothing else.
    told = tuple(f if isinstance(f, CuffFinding) else replace(f, other_views=line) for f, line in chosen)
    report = Header(
        first, told, series.REPORTS[first.kind], revision.series_uid, revision.uid, revision.created_at
    )
    with ThreadPoolExecutor(1) as beside:
        key_images = beside.submit(lambda: list(_key_images(report, sources, revision.replaces)))
        content = _CONTENT[first.kind](findings, header)
        evidence = [
            *(image for source in sources.values() for image in source.references),
            *map(reference_to, content.objects),
        ]
        document = measurement_report(report, content, evidence, revision.replaces, thresholds)
        return [*content.objects, *key_images.result(), document]


def _as_shown(finding: Finding) -> list[object]:
    """What a reader sees of a finding. The digits beyond that differ from one processor to another."""
    review = finding.review and replace(finding.review, automatic=())
    shown: list[object] = [finding.source, finding.side, finding.side_assumed, finding.models, review]
    if isinstance(finding, Declined):
        return [*shown, finding.reason, finding.view]
    shown += [
        finding.cautions,
        [(value.column, value.text, value.reason, value.calibrated) for value in finding.values],
    ]
    if isinstance(finding, AngleFinding):
        return [
            *shown,
            finding.landmarks_px.round().astype(int),
            (255 * finding.picture[::8, ::8]).astype("u1"),
        ]
    return [*shown, finding.frame.notch_mm.round().astype(int), finding.thresholds]


def _key_images(
    report: Header, sources: Mapping[str, Source], replaces: IssuedReport | None
) -> Iterator[Dataset]:
    """One series for each revision of the report."""
    note = f"Replaces the key images of {wording.moment(replaces.created_at)}." if replaces else None
    pictures = [(finding, each) for finding in report.findings for each in render_all(finding, note).values()]
    for number, (finding, picture) in enumerate(pictures, start=1):
        header = replace(
            report,
            source=sources[finding.source],
            series=series.KEY_IMAGES[report.source.kind],
            series_uid=derive_uid(report.uid, "key images"),
            uid=derive_uid(report.uid, "key image", number),
            instance_number=number,
        )
        yield key_image(finding, picture, header, note)


def _reading_order(finding: Finding) -> tuple[bool, bool, str]:
    """Measured before declined and right before left, in whatever order the images arrived."""
    return isinstance(finding, Declined), finding.side != "R", finding.source
