import json

import numpy as np
import pytest
from PIL import Image
from werkzeug.security import check_password_hash

from node.console import users
from node.console.roles import Role
from pipelines.catalogue.radiograph import CSA
from pipelines.errors import InputError
from sr_templates.kinds import ResultKind
from tests.node.console.desk import FAILED, MEASURED, PASSWORD, SHOWN, fill, invoke, measured
from tests.sr_templates.examples import of_kind


def test_a_password_is_stored_as_a_private_hash_even_before_the_first_start(rig):
    assert "Add [console]" in invoke(rig, "password", "ada", typed=f"{PASSWORD}\r\n")
    path = rig.site.folder.root / "console-users.json"
    stored = json.loads(path.read_text())["users"]["ada"]
    assert stored.startswith("scrypt:32768:8:3$") and check_password_hash(stored, PASSWORD)
    assert path.stat().st_mode & 0o777 == 0o600
    assert invoke(rig, "password") == "ada\n"
    invoke(rig, "password", "ada", "--remove")
    assert not users.load(rig.site) and len(rig.events("user_changed")) == 2


def test_roles_outlast_a_new_password_and_a_password_outlasts_new_roles(desk):
    assert "rita is reader." in invoke(desk, "password", "rita", "--role", "reader", typed=PASSWORD)
    invoke(desk, "password", "rita", typed="another password")
    assert invoke(desk, "password") == "ada\nrita (reader only)\n"
    invoke(desk, "password", "rita", "--keep-password", "--role", "reader", "--role", "administrator")
    rita = users.load(desk.site)["rita"]
    assert rita.roles == set(Role) and check_password_hash(rita.password_hash, "another password")


def test_users_from_before_there_were_roles_may_still_do_everything(desk):
    (desk.site.folder.root / "console-users.json").write_text('{"format": 1, "users": {"old": "hash"}}')
    users.set_password(desk.site, "rita", PASSWORD, "test", [Role.READER])
    assert users.load(desk.site)["old"] == users.User("hash", frozenset(Role))


@pytest.mark.parametrize(
    ("arguments", "typed", "words"),
    [
        (["ada"], "short\n", "12 to 256"),
        (["ada"], b"not UTF-8: \xe4\xe4\xe4\n", "printable"),
        (["a b"], PASSWORD, "cannot be a user's name"),
        (["bob", "--remove"], None, "no user bob"),
        (["--remove"], None, "Give the name"),
        (["ada", "--keep-password"], None, "give the new --role"),
        (["bob", "--keep-password", "--role", "reader"], None, "no user bob"),
    ],
)
def test_a_mistaken_password_command_changes_nothing(desk, arguments, typed, words):
    before = users.load(desk.site)
    with pytest.raises(InputError, match=words):
        invoke(desk, "password", *arguments, typed=typed)
    assert users.load(desk.site) == before


@pytest.mark.parametrize(
    ("stored", "words"), [("{", "cannot be read"), ('{"format": 2, "users": {}}', "later")]
)
def test_an_unreadable_file_of_users_is_not_overwritten(rig, stored, words):
    (path := rig.site.folder.root / "console-users.json").write_text(stored)
    with pytest.raises(InputError, match=words):
        users.remove_user(rig.site, "ada", "test")
    assert path.read_text() == stored


def test_show_prints_a_study_and_saves_its_key_images(rig, tmp_path):
    fill(rig.site)
    (_, angles), datasets = measured()
    shown = invoke(rig, "show", MEASURED, "--key-images", tmp_path / "out")
    assert SHOWN in shown and angles.value(CSA).text in shown and "pending" in shown
    saved = [line.removeprefix("Saved ") for line in shown.splitlines() if line.startswith("Saved ")]
    for path, dataset in zip(saved, of_kind(datasets, ResultKind.KEY_IMAGE), strict=True):
        assert np.array_equal(Image.open(path), dataset.pixel_array)
    assert [event.study_id for event in rig.events("viewed")] == [MEASURED] * 3
    with pytest.raises(InputError, match="no key image"):
        invoke(rig, "show", FAILED, "--key-images", tmp_path / "out")
