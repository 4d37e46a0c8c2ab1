import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom.uid import UID

from sr_templates.uids import derive_uid, is_own_uid


@given(st.lists(st.text()))
def test_a_derived_uid_is_a_valid_uuid_of_ours(parts):
    uid = derive_uid(*parts)
    assert UID(uid).is_valid and is_own_uid(uid)
    assert uuid.UUID(int=int(uid.removeprefix("2.25."))).version == 8


def test_parts_do_not_run_together():
    assert (
        len({derive_uid("ab", "c"), derive_uid("a", "bc"), derive_uid(["a"], "bc"), derive_uid("abc")}) == 4
    )


def test_uids_already_in_archives_are_still_ours():
    assert derive_uid("shoulder-node") == "2.25.122357094899217304931618439142782841998"


@pytest.mark.parametrize(
    "uid", ["", "1.2.3", "2.25.", "2.25.x", "2.25.1.2", f"2.25.{2**127}", "2.25." + "9" * 5000]
)
def test_other_uids_are_not_ours(uid):
    assert not is_own_uid(uid)
