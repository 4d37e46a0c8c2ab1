import sys
from types import SimpleNamespace

import numpy as np
import pytest

from node.admin.checks import run_checks
from node.analysis.stored_finding import StoredFinding
from node.api import Analyzer
from node.batch.cohort import runners
from node.cli import main
from node.work import known_study
from node.work.job import load_analyzer
from node.work.known_study import Comparison, compare
from pipelines.catalogue.ct import DEGENERATION
from pipelines.errors import InputError
from pipelines.findings import Muscle, Ratios
from pipelines.networks.store import (
    BETTER,
    NO_DIFFERENT,
    SHIPPED,
    WORSE,
    load_model,
    save_model,
    store_verdict,
)
from pipelines.networks.unet import build_unet
from tests.builders import radiograph, write
from tests.node.batch.helpers import InProcess
from training.demo import generate_study

TRUTH = SimpleNamespace(ratios={Muscle.SUPRASPINATUS: Ratios(0.3, 0.1, 0)}, csa_deg=33.0, acromion_index=0.6)


def test_a_wrong_value_a_missing_one_and_the_wrong_side_all_disagree():
    muscle = {"atrophy": 0.0, "fatty_infiltration": 0.11, "degeneration": 0.11}
    findings = [
        {"kind": "ct", "status": "measured", "side": "R", "muscles": {"supraspinatus": muscle}},
        {"kind": "radiograph", "status": "measured", "side": "L", "csa_deg": 33.0, "acromion_index": 0.6},
    ]
    findings = list(map(StoredFinding.model_validate, findings))
    assert [each.cells() for each in compare(findings, TRUTH) if not each.agrees] == [
        ("Supraspinatus, secondary bone", "not measured", "0%"),
        ("Supraspinatus, degeneration", "11%", "40%"),
        ("Critical shoulder angle", "not measured", "33.0°"),
        ("Acromion index", "not measured", "0.60"),
    ]


@pytest.mark.parametrize(
    ("true", "measured", "agrees"), [(0, 0.2, False), (0.27, 0, False), (0.27, 0.11, True)]
)
def test_false_or_missed_disease_is_wrong_but_a_tighter_outline_is_not(true, measured, agrees):
    assert Comparison(DEGENERATION, Muscle.SUPRASPINATUS, measured, true).agrees == agrees


def outliner_with_more_background(folder, logit):
    """The shipped outliner, drawing further in, or further out if `logit` is negative."""
    shipped = load_model(SHIPPED / "ct_outliner", build_unet)
    shipped.network.head.bias.data[0] += logit
    save_model(folder / "ct_outliner", shipped.network, shipped.settings)
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return generate_study(tmp_path_factory.mktemp("study"))


@pytest.fixture
def bad_models(tmp_path, study, monkeypatch):
    monkeypatch.setattr(known_study, "generate_study", lambda _: study)
    return outliner_with_more_background(tmp_path / "models", -8)


def test_the_node_does_not_start_with_bad_models_unless_they_are_accepted(rig, bad_models):
    rig.configure(measurement={"models_dir": bad_models})
    with pytest.raises(InputError, match=r"came out wrong .* set measurement\.accept_models"):
        load_analyzer(rig.settings.measurement)
    assert not list(run_checks(rig.settings))[-1].passed
    assert load_analyzer(rig.configure(measurement={"accept_models": True}).settings.measurement)
    accepted = list(run_checks(rig.settings))[-1]
    assert accepted.passed and "came out wrong" in accepted.words


@pytest.mark.parametrize("command", ["analyze", "cohort"])
def test_nor_does_a_command(command, bad_models, tmp_path, monkeypatch, capsys):
    def status(*options):
        arguments = [command, tmp_path / "in", "--out", tmp_path / "out", "--models", bad_models, *options]
        monkeypatch.setattr(sys, "argv", ["shoulder-node", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    monkeypatch.setattr(runners.LocalRunner, "run", InProcess().run)
    write([radiograph(np.zeros((64, 64), np.uint8))], tmp_path / "in")
    assert status() == 2 and "add --accept-models" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
    assert status("--accept-models") == 0


@pytest.mark.parametrize("verdict", [None, BETTER, NO_DIFFERENT, WORSE])
def test_only_a_model_that_did_worse_is_refused_for_its_verdict(rig, tmp_path, monkeypatch, verdict):
    monkeypatch.setattr(known_study, "measure_known_study", lambda *_, **__: 0.0)
    folder = outliner_with_more_background(tmp_path / "models", 1)
    if verdict:
        store_verdict(folder / "ct_outliner", verdict, 10)
    rig.configure(measurement={"models_dir": folder})
    if verdict == WORSE:
        with pytest.raises(InputError, match=r"ct_outliner did worse .* set measurement\.accept_models"):
            load_analyzer(rig.settings.measurement)
        assert not list(run_checks(rig.settings))[-1].passed
        rig.configure(measurement={"accept_models": True})
    assert load_analyzer(rig.settings.measurement)


def test_nor_does_the_api_but_another_way_of_drawing_passes(bad_models, tmp_path):
    with pytest.raises(InputError, match="accept_models=True"):
        Analyzer(bad_models)
    assert Analyzer(bad_models, accept_models=True)
    # About 1.5 mm inside the shipped outlines, and 0.5 mm outside.
    for logit in (4.5, -3):
        assert Analyzer(outliner_with_more_background(tmp_path / str(logit), logit))


def test_the_shipped_models_are_not_checked_at_the_start(rig, monkeypatch):
    monkeypatch.setattr(known_study, "generate_study", None)
    assert load_analyzer(rig.settings.measurement) and Analyzer()
