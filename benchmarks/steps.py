"""Single steps, in this process. They run on the GPU if there is one."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.baselines import Row, as_in_worker, best_seconds, ct_paper_seconds, dcmqi_seconds
from benchmarks.studies import Inputs
from pipelines.ct.outlines import premorbid_outlines, read_sections
from pipelines.dicom.instance import read_instance
from pipelines.dicom.radiograph import read_radiograph
from pipelines.files import read_ct
from pipelines.findings import CuffFinding, Thresholds
from pipelines.models import Models
from sr_templates.results import build_results


def steps(inputs: Inputs) -> Iterator[Row]:
    series, radiograph, folder = inputs.series, inputs.radiograph, inputs.folder
    models, volume, image = Models.load(), read_ct(series), read_radiograph(read_instance(radiograph))
    outliner, device = models.ct.outliner, models.ct.outliner.device.type
    yield Row(
        f"Computing 400 slices on the {device}", best_seconds(lambda: models.measure_ct(volume, Thresholds()))
    )
    yield Row(
        f"Computing a radiograph on the {device}", best_seconds(lambda: models.measure_radiographs([image]))
    )

    [finding] = models.measure_ct(volume, Thresholds())
    assert isinstance(finding, CuffFinding) and finding.voxel_labels
    hu = finding.section.hu
    outlining = best_seconds(lambda: premorbid_outlines(hu, *read_sections([hu], outliner), Thresholds()))
    yield Row("Outlining one section", outlining, as_in_worker(ct_paper_seconds))

    def write_results() -> None:
        images = [read_instance(path) for path in sorted(series.iterdir())]
        for number, result in enumerate(build_results([replace(finding, source="ct")], {"ct": images})):
            result.save_as(folder / f"{number}.dcm", enforce_file_format=True)

    dcmqi = dcmqi_seconds(finding.voxel_labels, series, folder)
    yield Row("Writing all results, against the 3D SEG alone", best_seconds(write_results), dcmqi)
