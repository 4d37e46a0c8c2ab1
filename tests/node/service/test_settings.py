from pathlib import Path

import pytest

from node.settings import load_settings
from pipelines.errors import InputError
from pipelines.findings import Thresholds

SMALLEST = """data_dir = "/var/lib/shoulder-node"

[listener]
ae_title = "SHOULDER"
host = "127.0.0.1"
port = 11112

[[callers]]  # Röntgen
ae_title = "PACS"
host = "127.0.0.1"

[[destinations]]
ae_title = "PACS"
host = "127.0.0.1"
port = 4242
"""
DESTINATION = SMALLEST[SMALLEST.index("[[destinations]]") :]


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "settings.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "settings.toml")

    return load


def test_the_smallest_file_has_safe_defaults(load):
    settings = load(SMALLEST)
    assert settings.data_dir == Path("/var/lib/shoulder-node")
    assert (settings.listener.quiet_seconds, settings.monitoring) == (5, None)
    assert settings.measurement.thresholds == Thresholds()
    assert list(settings.named_destinations) == ["PACS"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_a_file_from_a_windows_editor_gives_the_same_settings(load, encoding):
    assert load(SMALLEST.replace("\n", "\r\n"), encoding) == load(SMALLEST)


@pytest.mark.parametrize(("folder", "encoding"), [("/data", "utf-16"), ("/données", "cp1252")])
def test_an_encoding_that_would_change_a_value_is_named(load, folder, encoding):
    with pytest.raises(InputError, match="UTF-8"):
        load(SMALLEST.replace("/var/lib/shoulder-node", folder), encoding)


@pytest.mark.parametrize(("plain", "pasted"), [(" = ", "\u00a0= "), ('"PACS"', "“PACS”")])
def test_what_came_with_pasted_text_is_named(load, plain, pasted):
    with pytest.raises(InputError, match="no-break spaces or curly quotes"):
        load(SMALLEST.replace(plain, pasted))


def test_a_missing_file_points_to_the_option(tmp_path):
    with pytest.raises(InputError, match="Give yours with --config"):
        load_settings(tmp_path / "absent.toml")


def test_paths_start_at_the_file_and_one_threshold_may_change(load, tmp_path):
    settings = load(SMALLEST + '[measurement]\nmodels_dir = "models"\nfat_below_hu = -30').measurement
    assert (settings.models_dir, settings.thresholds) == (tmp_path / "models", Thresholds(fat_below_hu=-30))


def test_the_papers_rule_can_be_chosen(load):
    settings = load(SMALLEST + '[measurement]\nremaining_muscle = "largest_island"').measurement
    assert settings.thresholds == Thresholds(remaining_muscle="largest_island")


def test_two_destinations_may_share_an_ae_title(load):
    settings = load(SMALLEST + DESTINATION.replace("4242", "104"))
    assert list(settings.named_destinations) == ["PACS@127.0.0.1:4242", "PACS@127.0.0.1:104"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("port = 11112", "prot = 11112", "listener.port is missing; listener.prot is not a setting."),
        ("11112", "111120", "listener.port = 111120: Input should be less than or equal to 65535."),
        ("11112", "true", "listener.port = True: expected a number."),
        ("11112", "11112\nquiet_seconds = nan", "listener.quiet_seconds = nan"),
        ("4242", '"DICOM"', "destinations[1].port = 'DICOM': Input should be a valid integer"),
        ('"SHOULDER"', '"SHOULDER_MEASURING"', "an AE title has 1 to 16 ASCII characters"),
        ('"SHOULDER"', "SHOULDER", "line 4, column 12"),
        ('"127.0.0.1"\n\n', '"10.0.0.1:104"\n\n', "callers[1].host = '10.0.0.1:104': expected a host name"),
        ('"127.0.0.1"\n\n', '"10.0.0.300"\n\n', "expected a host name or an IP address"),
        ("[[callers]]", "[callers]", "head each entry with [[callers]]"),
        ("[listener]", "[[listener]]", "listener must be a table"),
        ('"/var/lib/shoulder-node"', '""', "data_dir = '': expected a path"),
        ("4242", "4242\n[[destinations]]\nfolder = '\\\\server\\share'", "mount the share"),
        ("4242", "4242\n[measurement]\nfat_below_hu = false", "expected a number"),
        ("4242", "4242\n[limits]\nassociations = 201", "less than or equal to 200"),
        ("4242", '4242\nkinds = ["pdf"]', "'key_image'"),
        ("4242", "4242\n" + DESTINATION, "two destinations are the same"),
        ("4242", "4242\n[measurement]\nfat_below_hu = 200", "fat_below_hu must be less than bone_above_hu"),
        ("4242", '4242\n[[destinations]]\nurl = "https://me:secret@pacs/web"', "authorization_file"),
    ],
)
def test_a_wrong_setting_gives_one_line_that_names_it(load, old, new, words):
    with pytest.raises(InputError) as caught:
        load(SMALLEST.replace(old, new))
    message = str(caught.value)
    assert words in message and "settings.toml" in message
    assert "\n" not in message and "secret" not in message
