"""The served results follow shifted labels. `other_school` makes the same trial on real patients."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from pipelines.catalogue.ct import BONE_LOSS, GLENOID_VERSION
from pipelines.ct.alignment import frame_difference
from pipelines.findings import Thresholds
from pipelines.models import Models
from pipelines.radiograph.networks import examine
from tests.training.other_school import other_section, relabelled, with_other_rim
from training.recipes.run import run_recipe
from training.recipes.settings import load_recipe
from training.sets.cases import Case
from training.sets.images import fingerprint_of


def trained(name, cases, out, steps):
    run_recipe(load_recipe(name, steps=steps, batch_size=2, learning_rate=0.001), cases, out)
    return Models.load(out)


def served(models, case):
    (finding,) = models.measure_ct(case.read_volume(), Thresholds())
    return finding


def test_the_served_section_follows(phantom, tmp_path):
    frame = other_section(served(phantom.models, phantom.scans[0]).frame)
    case, _, held_out = (relabelled(each, frame=frame) for each in phantom.scans)
    along_mm, degrees = frame_difference(
        frame, served(trained("section", [case], tmp_path, 40), held_out).frame
    )
    assert along_mm < 2 and degrees < 2.8, "The labels are 4 mm and 5.7° from the shipped model's section."


def test_the_served_glenoid_follows(phantom, tmp_path):
    before = served(phantom.models, phantom.scans[2])
    case = with_other_rim(phantom.scans[0], before)
    after = served(trained("glenoid", [case], tmp_path, 40), phantom.scans[2])
    errors_mm = [
        np.linalg.norm(each.frame.to_patient(each.glenoid.rim_mm) - case.rim_mm, axis=1).mean()
        for each in (before, after)
    ]
    assert errors_mm[1] < 0.7 * errors_mm[0]
    assert after.number(GLENOID_VERSION) < before.number(GLENOID_VERSION) - 2
    assert before.number(BONE_LOSS) is not None and after.value(BONE_LOSS).reason.code == "not_validated"


def test_the_locator_learns_from_sections_alone(phantom, tmp_path):
    models = trained("locator", phantom.scans[:1], tmp_path, 2)
    assert models.ct.locator.id != phantom.models.ct.locator.id
    assert frame_difference(phantom.frame, served(models, phantom.scans[2]).frame)[0] < 2


def test_the_served_view_follows_and_nothing_else_changes(phantom, tmp_path):
    """This school calls the demo's AP a Y view, and has blanks for the other two."""
    cases = [replace(phantom.radiographs[0], view="y")]
    for view, picture in (("ap", np.tri(64)), ("axillary", np.eye(64))):
        Image.fromarray(np.uint8(255 * picture)).save(path := tmp_path / f"{view}.png")
        cases.append(Case("radiograph", view, view, path, fingerprint_of(path), view=view))
    run_recipe(load_recipe("views", steps=30, batch_size=6, validation_share=0), cases, tmp_path)
    models, image = Models.load(tmp_path), phantom.radiographs[-1].read_radiograph()
    assert models.measure_radiographs([image])[0].view == "y"
    before, after = (examine(image, each.radiograph)[0] for each in (phantom.models, models))
    assert (after.views["other"], after.prosthesis) == pytest.approx(
        (before.views["other"], before.prosthesis), abs=1e-6
    )
    assert np.allclose(after.joints, before.joints)
