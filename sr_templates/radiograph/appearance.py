"""How a radiograph is to be shown. A presentation state replaces all of this, so it has to repeat it."""

from copy import deepcopy

from pydicom import Dataset

from pipelines.dicom.display import is_inverted, shutters_of
from pipelines.dicom.tags import Tags
from sr_templates.datasets import decimals, item

IMAGE_OVERLAYS = "OVERLAYS"
_OVERLAY_GROUPS = range(0x6000, 0x6020, 2)
_OVERLAY_ROWS, _OVERLAY_ACTIVATION_LAYER = 0x0010, 0x1001


def grey_scale(tags: Tags) -> Dataset:
    """The image's rescale, window and polarity."""
    ds = item(PresentationLUTShape="INVERSE" if is_inverted(tags) else "IDENTITY")
    slope, intercept = tags.number("RescaleSlope"), tags.number("RescaleIntercept")
    if table := _table(tags, "ModalityLUTSequence"):
        table.ModalityLUTType = "US"
        ds.ModalityLUTSequence = [table]
    elif slope or intercept:
        ds.RescaleSlope, ds.RescaleIntercept = decimals([slope or 1, intercept or 0])
        ds.RescaleType = "US"
    centre, width = tags.number("WindowCenter"), tags.number("WindowWidth")
    if table := _table(tags, "VOILUTSequence"):
        ds.SoftcopyVOILUTSequence = [item(VOILUTSequence=[table])]
    elif centre is not None and width is not None and width >= 1:
        window = item(WindowCenter=decimals([centre]), WindowWidth=decimals([width]))
        if tags.text("VOILUTFunction") in ("SIGMOID", "LINEAR_EXACT"):
            window.VOILUTFunction = tags.text("VOILUTFunction")
        ds.SoftcopyVOILUTSequence = [window]
    return ds


def _table(tags: Tags, keyword: str) -> Dataset | None:
    for table in tags.items(keyword):
        if Tags(table).values("LUTDescriptor") and Tags(table).values("LUTData"):
            return Dataset({e.tag: deepcopy(e) for e in (table["LUTDescriptor"], table["LUTData"])})
    return None


def shutters(tags: Tags) -> Dataset:
    """What the image hides stays hidden, in the image's own grey or else in black."""
    shapes = shutters_of(tags)
    ds = item(**{keyword: value for attributes in shapes.values() for keyword, value in attributes.items()})
    if shapes:
        ds.ShutterShape = list(shapes)
        ds.ShutterPresentationValue = int(tags.number("ShutterPresentationValue") or 0)
    return ds


def activate_overlays(state: Dataset, image: Dataset) -> None:
    """A state shows only those of the image's overlays that it activates. They may hold the side marker."""
    groups = [group for group in _OVERLAY_GROUPS if (group, _OVERLAY_ROWS) in image]
    for group in groups:
        state.add_new((group, _OVERLAY_ACTIVATION_LAYER), "CS", IMAGE_OVERLAYS)
    if groups:
        state.GraphicLayerSequence.append(item(GraphicLayer=IMAGE_OVERLAYS, GraphicLayerOrder=0))
