import html
import re
import time
from datetime import date, datetime

import pytest

from node.admin.quality import Agreement, Quality, quality_of
from node.analysis.stored_finding import StoredFinding, StoredVerdict
from node.console.plots import Plot
from node.console.server import console
from node.records.tables import StoredReview, Study
from pipelines.catalogue.ct import ATROPHY
from pipelines.catalogue.radiograph import ACROMION_INDEX, CSA, PROJECTED_CSA
from tests.node.console.desk import MEASURED, Visitor, invoke

THIS_MONTH = f"{date.today():%Y-%m}"


def view(csa_deg=30.0, status="measured", **more):
    return StoredFinding(kind="radiograph", source="1.2", status=status, csa_deg=csa_deg, **more)


def declined(reason, **more):
    return StoredFinding(kind="radiograph", source="1.2", status="declined", reason=reason, **more)


def add(site, automatic, verdict=None, reviewed=None, **columns):
    """A study with one finding. If it was reviewed, an earlier verdict has been replaced."""
    with site.database.writing() as session:
        number = str(time.monotonic_ns())
        usual = {"state": "measured", "scanner": "Acme", "received_at": time.time(), "quiet_since": 0}
        study = Study(key=number, study_uid=number, caller="PACS", findings=[automatic], **usual | columns)
        session.add(study)
        session.flush()
        if verdict:
            study.findings = [
                reviewed.changed(review=StoredVerdict(verdict=verdict, by="ada", at="2026-01-01"))
            ]
            row = {"study_id": study.id, "kind": "radiograph", "source": "1.2", "by": "ada", "at": 0}
            row |= {"touched": verdict == "corrected", "automatic": automatic}
            session.add(StoredReview(verdict="corrected", reviewed=view(99.0), current=False, **row))
            session.add(StoredReview(verdict=verdict, reviewed=reviewed, **row))


@pytest.fixture
def site(desk):
    site = desk.site
    add(site, view())
    add(site, view(status="partial", reason="It is oblique."), scanner="<b>Old</b>")
    add(site, declined("It is turned by 32.5° in 3D."), scanner="")
    add(site, view(), received_at=datetime(2020, 2, 29, 23).timestamp())
    add(site, declined("It is a knee.", shows_shoulder=False), state="no_shoulder")
    add(site, view(), state="withdrawn")
    add(site, view(31.0), "accepted", view(31.0))
    add(site, view(30.0, acromion_index=0.7), "corrected", view(33.0, acromion_index=0.701))
    add(site, view(36.0), "corrected", view(35.0))
    add(site, declined("It is turned by 41° in 3D."), "corrected", view(28.0))
    add(site, view(50.0), "rejected", declined("Doe's plate hides the rim."))
    return site


def test_findings_count_as_the_node_made_them_and_by_their_latest_verdict(site):
    quality = quality_of(site, 12)
    made = {"measured": 5, "partial": 1, "declined": 2}
    assert quality.total == made | {"accepted": 1, "corrected": 3, "rejected": 1}
    assert quality.months == {THIS_MONTH: quality.total}
    assert quality.scanners["Unknown"] == {"declined": 1} == quality_of(site, 12, "Unknown").total
    assert quality.reasons == {
        ("radiograph", "declined", "It is turned by …° in 3D."): 2,
        ("radiograph", "partial", "It is oblique."): 1,
    }
    assert quality_of(site, 0).months["2020-02"] == {"measured": 1}


def test_untouched_proposals_are_kept_out_of_the_agreement(site):
    agreements = quality_of(site, 12).agreements
    csa = agreements[CSA]
    assert csa == Agreement(changed=[(30, 33), (36, 35)], untouched=[31], added=1)
    assert (csa.bias, csa.mean_absolute_difference, csa.limits) == (-1, 2, None)
    assert agreements[ACROMION_INDEX] == Agreement(untouched=[0.701])
    assert Agreement([(1, 0), (3, 0)] * 5).limits == pytest.approx((-0.066, 4.066), abs=0.001)


def test_views_that_were_only_signed_with_a_corrected_ordinary_ap_do_not_count_as_accepted(desk):
    ordinary = StoredFinding(kind="radiograph", status="partial", projected_csa_deg=44.0, best_view=True)
    add(desk.site, ordinary, "corrected", ordinary.changed(projected_csa_deg=41.0))
    for other in (declined("It is a Y view.", view="y"), ordinary.changed(best_view=False)):
        add(desk.site, other, "accepted", other)
    quality = quality_of(desk.site, 12)
    assert quality.total == {"partial": 2, "declined": 1, "corrected": 1}
    assert quality.agreements == {PROJECTED_CSA: Agreement(changed=[(44, 41)])}


def test_only_the_muscle_whose_outline_was_moved_counts_as_changed():
    muscles = {"supraspinatus": {"atrophy": 0.25}, "subscapularis": {"atrophy": 0.5}}
    entry, quality = StoredFinding(kind="ct", status="measured", muscles=muscles), Quality()
    quality.compare(entry, entry, ["subscapularis"])
    assert quality.agreements == {ATROPHY: Agreement(changed=[(50, 50)], untouched=[25])}


def test_a_plot_has_the_reviewed_value_to_the_right_and_holds_every_point():
    plot = Plot.of(Agreement([(21, 39)], [30]), 0.1)
    assert plot == Plot({"20": 0, "25": 50, "30": 100, "35": 150, "40": 200}, {(190, 10)}, {100})
    assert Plot.of(Agreement(untouched=[0.7]), 0.01).untouched == {100}


def test_the_page_gives_the_shares_and_the_figures(desk, site):
    ada = Visitor(desk)
    with console(site):
        ada.log_in()
        page = ada.get("/quality").text
        assert "<b>Old" not in page and "Doe" not in page
        words = " ".join(html.unescape(re.sub("<.+?>", " ", page)).split())
        assert f"{THIS_MONTH} 8 62% (5) 12% (1) 25% (2) 5 20% (1) 60% (3) 20% (1)" in words
        assert "Untouched 1 Changed 2 Without a proposal 1 Mean difference −1.0° Mean absolute 2.0°" in words
        assert "Only untouched proposals so far: Acromion index (1)." in words
        assert page.count('class="changed"') == 2
        assert "No shoulder has been measured" in ada.get("/quality?scanner=none").text
        assert ada.get("/quality?months=99999").status_code == 400


def test_a_hold_is_shown_with_its_age_and_is_a_concern_once_forgotten(desk, ada):
    def hold(hours):
        with desk.site.database.writing() as session:
            session.get(Study, MEASURED).held_since = time.time() - 3600 * hours
        return ada.get("/").text, invoke(desk, "status")

    for said in hold(5):
        assert "1 study wait for a reader, the oldest for 5 hours." in said and "Ask a reader" not in said
    assert re.findall(r">Study (\d+)<", ada.get("/studies?held=on").text) == [str(MEASURED)]
    assert "for 5 hours" in ada.get(f"/studies/{MEASURED}").text
    [_, row] = invoke(desk, "studies", "--held").splitlines()
    assert "held for 5 hours" in row
    assert all("A result has waited for a reader for 4 days." in said for said in hold(100))
