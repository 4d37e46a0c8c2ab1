import pytest

from node.admin.search import list_studies
from node.text import person_name, printable
from pipelines.errors import InputError
from tests.node.console.desk import invoke
from tests.node.harness import Rig, small_dx

PATIENTS = [
    ("Müller^Hans^^Dr.", "P12", "20260101", "19600229"),
    ("Müller^Hans^^Dr.", "P12", "20190304", "19600229"),
    ("MUELLER^GRETA", "P123", "20260101", "19710101"),
    ("Yamada^Tarou=山田^太郎", "X-9%", "20260215", ""),
    ("O'Brien\u00a0Strauß^Zoe\u0308", "ab_P12", "", ""),
    ("Łukasiewicz^Søren", "20190304", "20251231", ""),
]


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    rig = Rig(tmp_path_factory.mktemp("search"), {"folder": "results"})
    with rig.running():
        for number, (name, patient_id, scanned, born) in enumerate(PATIENTS, 1):
            dates = dict.fromkeys(("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate"), scanned)
            who = {"PatientName": name, "PatientID": patient_id, "PatientBirthDate": born}
            labels = {"AccessionNumber": f"Acc{number}00", "SpecificCharacterSet": "ISO_IR 192"}
            rig.send(small_dx(number, SOPInstanceUID=f"1.2.3.{number}", **who, **dates, **labels))
        rig.settled(len(PATIENTS), delivered=False)
    return rig


def found(rig, query, **options):
    return [study.id for study in list_studies(rig.site, query=query, **options)]


@pytest.mark.parametrize(
    ("queries", "numbers"),
    [
        (["Müller", "MÜLL", "mu\u0308ller", "mueller", "mül*"], [3, 2, 1]),
        (["muller", "Müller, Hans", "hans\u3000MÜLLER", "Müller^Hans", "1960-02-29"], [2, 1]),
        (["2026-01-01", "20260101", "1.1.2026", "2026-01"], [3, 1]),
        (["müller hans 2026-01-01", "acc1"], [1]),
        (["山田", "山田太郎", "山田\u3000太郎", "yamada", "x-9%", "%"], [4]),
        (["o’brien", "OBRIEN", "strauss", "Zoë", "_"], [5]),
        (["lukasiewicz", "soren", "SOEREN"], [6]),
        (["20190304"], [6, 2]),
        (["müller 2019", "2019; hans", "hans 2019-03", "hans 03.2019", "3/2019 hans", "hans 201903"], [2]),
        (["hans 2019/03/04", "hans 4/3/2019", "hans 3/4/19", "hans 4.3.19", "hans 04-03-2019"], [2]),
        (["müller 1960 2026", "p12 dx hans 2026", "hans 29.2.60 acc100"], [1]),
        (["müller 2020", "müller ct", "hans 3.4.2019"], []),
        (["p12"], [5, 3, 2, 1]),
        (["müller 2020-01-01", "2026-13-45", "*", "'", "\udcff", "\0", "' OR 1=1 --"], []),
    ],
)
def test_a_part_of_a_name_or_id_is_found_in_any_spelling_and_so_is_a_date(rig, queries, numbers):
    assert {query: found(rig, query) for query in queries} == dict.fromkeys(queries, numbers)


def test_a_whole_id_comes_first_and_paging_skips_nothing(rig):
    assert found(rig, "P12") == [2, 1, 5, 3]
    assert found(rig, rig.studies()[3].study_uid) == [4] == found(rig, f"yamada {rig.studies()[3].study_uid}")
    for limit in (1, 2, 3):
        listed = found(rig, "P12", limit=limit)
        while more := found(rig, "P12", limit=limit, before=listed[-1]):
            listed += more
        assert listed == [2, 1, 5, 3]


@pytest.mark.parametrize("query", ["a " * 13, "a" * 301])
def test_an_endless_search_is_refused(rig, query):
    with pytest.raises(InputError, match="at most 12 words"):
        found(rig, query)


def test_the_command_tells_a_prior_from_today_s_scan_and_logs_who_looked(rig):
    assert "Müller" not in invoke(rig, "studies") and not rig.events("viewed")
    _, prior, today = invoke(rig, "studies", "hans", "MÜLLER").splitlines()
    assert "2019-03-04" in prior and "2026-01-01" in today
    assert all(each in today for each in ("Müller, Dr. Hans", "P12", "1960-02-29", " DX "))
    assert [event.summary for event in rig.events("viewed")] == ["Listed studies: 1-2."]


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Müller^Hans^Peter^Dr.^jun.", "Müller, Dr. Hans Peter, jun."),
        ("Doe^^^^", "Doe"),
        ("^Jane", "Jane"),
        ("Yamada^Tarou=山田^太郎=やまだ^たろう", "Yamada, Tarou (山田 太郎, やまだ たろう)"),
        ("=山田\u3000太郎", "山田 太郎"),
        ("van\u00a0Dijk^Jan^^^^x", "van Dijk, Jan, x"),
        ("Eve\x1b[2J\u202e", "Eve?[2J?"),
        ("", ""),
    ],
)
def test_a_name_is_shown_as_people_write_it(stored, shown):
    assert person_name(printable(stored)) == shown
