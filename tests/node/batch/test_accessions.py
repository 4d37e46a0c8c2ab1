import re
import zipfile

import openpyxl
import pytest

from node.batch.accessions import listed_queries
from pipelines.errors import InputError


def numbers(path):
    return [query.accession_number for query in listed_queries(path, None, None)]


@pytest.mark.parametrize(
    "content",
    [
        b"007\nA-2\n",
        b"\xef\xbb\xbf007;;\r\n;;\r\n A-2 ;;\r\n007;;\r\n",
        b'="007"\n\'A-2',
        b'Shoulders 2024\n\nName,Accession #\n"Doe, J",007\nRoe,\nPoe,"A-2"\n',
        "AccessionNumber\tDate\n007\t1.2.2024\nA-2\t\n".encode("utf-16"),
    ],
)
def test_a_list_as_spreadsheets_save_it(tmp_path, content):
    (tmp_path / "list.csv").write_bytes(content)
    assert numbers(tmp_path / "list.csv") == ["007", "A-2"]


def test_a_workbook_keeps_long_numbers_whole(tmp_path):
    book = openpyxl.Workbook()
    for cell in ("Accession", 202401020000123, "007"):
        book.active.append([cell])
    book.save(tmp_path / "list.xlsx")
    assert numbers(tmp_path / "list.xlsx") == ["202401020000123", "007"]
    book.active.append([2024010200001230])
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(InputError, match="row 4: A spreadsheet has formatted"):
        numbers(tmp_path / "list.xlsx")


@pytest.mark.parametrize(
    ("number_format", "shown"),
    [
        ("00000000", "00001234"),
        ("000", "1234"),
        ('"CT"000000', "CT001234"),
        (r"\A\-0", "A-1234"),
        (r"000\-000;@", "001-234"),
        ("#,##0.00", "1234"),
        ('0 "mm"', "1234"),
    ],
)
def test_a_cell_is_queried_as_it_is_shown(tmp_path, number_format, shown):
    book = openpyxl.Workbook()
    book.active.cell(1, 1, 1234).number_format = number_format
    book.save(tmp_path / "list.xlsx")
    assert numbers(tmp_path / "list.xlsx") == [shown]


@pytest.mark.parametrize("size", [b"A1", b"A1:B2", b"A1:XFD1048576"])
def test_a_sheet_that_misstates_its_size_is_read_whole(tmp_path, size):
    book = openpyxl.Workbook()
    for row in (["Name", "Accession"], ["Doe", "A1"], ["Roe", "A2", "a note"], ["Poe", "A3"]):
        book.active.append(row)
    book.save(tmp_path / "true.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "true.xlsx") as true,
        zipfile.ZipFile(tmp_path / "list.xlsx", "w") as copy,
    ):
        for name in true.namelist():
            copy.writestr(name, re.sub(rb'(?<=<dimension ref=")[^"]*', size, true.read(name)))
    assert numbers(tmp_path / "list.xlsx") == ["A1", "A2", "A3"]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("accession\nA1\n2.02401E+14\n", "row 3: A spreadsheet has formatted"),
        ("accession;name\n2,02401E+14;x\n", "row 2: A spreadsheet has formatted"),
        ("A1\nA*\n", "row 2: An accession number has"),
        ("4711,A1\n4712,A2\n", "has no column accession number"),
        ("patient_id\n4711\n", "has no column accession number"),
        ("accession\n", "lists no accession number"),
    ],
)
def test_a_doubtful_list_is_refused(tmp_path, content, fault):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(InputError, match=fault):
        numbers(tmp_path / "list.csv")
