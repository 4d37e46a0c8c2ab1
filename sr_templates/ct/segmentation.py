"""The two segmentations: tissues on the section, and whole muscles and bones on the CT's own grid."""

import numpy as np
from pydicom import Dataset

from pipelines.catalogue.ct import DEGENERATION
from pipelines.findings import STRUCTURES, CuffFinding
from sr_templates import codes, palette
from sr_templates.header import Header
from sr_templates.references import reference_to
from sr_templates.segments import Band, FrameStack, Segment, segmentation
from sr_templates.slices import SourceFrame, slices_through


def section_segmentation(finding: CuffFinding, section: Dataset, header: Header) -> Dataset | None:
    """None where no muscle has an outline."""
    segments = []
    for muscle, outline in finding.outlines.items():
        tissues = outline.tissues
        parts = [
            ("premorbid", None, palette.OUTLINE, tissues.premorbid),
            ("remaining", codes.MUSCLE_TISSUE, palette.MUSCLE, tissues.remaining),
            ("fat", codes.ADIPOSE_TISSUE, palette.FAT, tissues.fat),
            ("bone", codes.BONE_TISSUE, palette.BONE, tissues.bone),
        ]
        has_ratios = finding.number(DEGENERATION, muscle) is not None
        segments += [
            Segment(f"{muscle.label}, {part}", muscle, tissue, colour, {0: Band(0, mask)})
            for part, tissue, colour, mask in (parts if has_ratios else parts[:1])
            if mask.any()
        ]
    plane, shape = finding.section, (section.Rows, section.Columns)
    image = SourceFrame(reference_to(section), None, plane.first_pixel_mm, (0, 0, 0), shape, plane.pixel_mm)
    stack = FrameStack(
        [image], plane.pixel_mm * plane.rightward, plane.pixel_mm * plane.downward, plane.pixel_mm
    )
    return segmentation(finding, segments, stack, header) if segments else None


def volume_segmentation(finding: CuffFinding, header: Header) -> Dataset | None:
    """None where the finding has no voxels. Each slice of the source takes the nearest slice of labels."""
    labels = finding.voxel_labels
    if labels is None:
        return None
    slices = slices_through(labels, header.source)
    segments = [
        Segment(structure.replace("_", " "), structure, None, colour, {})
        for structure, colour in zip(STRUCTURES, palette.STRUCTURES, strict=True)
    ]
    for index, each in enumerate(slices):
        plane = labels.values[each.first_voxel[0]]
        # A search of the bytes finds a label's first and last row sooner than numpy does.
        voxels, width = plane.tobytes(), plane.shape[1]
        for value, segment in enumerate(segments, start=1):
            if (first := voxels.find(value)) >= 0:
                top, bottom = first // width, voxels.rfind(value) // width
                segment.masks[index] = Band(top, plane[top : bottom + 1] == value)
    segments = [segment for segment in segments if segment.masks]
    step, down, right = labels.to_patient[:3, :3].T
    normal = np.cross(right, down)
    stack = FrameStack(slices, right, down, float(abs(step @ normal) / np.linalg.norm(normal)))
    return segmentation(finding, segments, stack, header) if segments else None
