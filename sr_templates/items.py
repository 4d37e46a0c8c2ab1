"""The content items of a structured report (PS3.3 C.17.3), each as an encoded item."""

from collections.abc import Sequence
from typing import Any

from pydicom import Dataset

from pipelines.findings import SOFTWARE_NAME, Points
from sr_templates import codes
from sr_templates.codes import Code
from sr_templates.datasets import put
from sr_templates.encoding import encoded, raw_sequences
from sr_templates.references import Reference
from sr_templates.uids import derive_uid

CONTAINS, MODIFIES, CONTEXT = "CONTAINS", "HAS CONCEPT MOD", "HAS OBS CONTEXT"


def content_item(
    relationship: str, kind: str, name: Code | None, children: Sequence[bytes] = (), **value: Any
) -> bytes:
    return encoded(
        RelationshipType=relationship,
        ValueType=kind,
        ConceptNameCodeSequence=name and [name.encoded()],
        ContentSequence=children or None,
        **value,
    )


def text(name: Code, words: str, relationship: str = CONTAINS) -> bytes:
    return content_item(relationship, "TEXT", name, TextValue=words)


def coded(name: Code, value: Code, relationship: str = CONTAINS, *children: bytes) -> bytes:
    return content_item(relationship, "CODE", name, children, ConceptCodeSequence=[value.encoded()])


def image(name: Code | None, reference: Reference, relationship: str = CONTAINS, **part: int) -> bytes:
    return content_item(relationship, "IMAGE", name, ReferencedSOPSequence=[reference.encoded(**part)])


def coordinates(shape: str, graphic: Points, on_image: Reference) -> bytes:
    source = image(codes.SOURCE, on_image, "SELECTED FROM")
    return content_item(
        "INFERRED FROM", "SCOORD", codes.SOURCE, [source], GraphicType=shape, GraphicData=graphic
    )


def container(name: Code, children: Sequence[bytes], template: str | None = None) -> bytes:
    """Its items are separate, or a viewer runs their lines together."""
    return content_item(
        CONTAINS,
        "CONTAINER",
        name,
        children,
        ContinuityOfContent="SEPARATE",
        ContentTemplateSequence=template and _template(template),
    )


def observers(reader: str = "") -> list[bytes]:
    """TID 1002: this software, and the reader if there is one."""
    person = [
        coded(codes.OBSERVER_TYPE, codes.PERSON, CONTEXT),
        content_item(CONTEXT, "PNAME", codes.PERSON_NAME, PersonName=reader),
    ]
    return [
        coded(codes.OBSERVER_TYPE, codes.DEVICE, CONTEXT),
        content_item(CONTEXT, "UIDREF", codes.DEVICE_UID, UID=derive_uid(SOFTWARE_NAME)),
        text(codes.DEVICE_NAME, SOFTWARE_NAME, CONTEXT),
        *(person if reader else []),
    ]


def put_root(ds: Dataset, title: Code, children: Sequence[bytes], template: str | None = None) -> None:
    put(
        ds, ValueType="CONTAINER", ContinuityOfContent="SEPARATE", ReferencedPerformedProcedureStepSequence=[]
    )
    ds.update(raw_sequences(ConceptNameCodeSequence=[title.encoded()], ContentSequence=children))
    if template:
        ds.update(raw_sequences(ContentTemplateSequence=_template(template)))


def _template(identifier: str) -> list[bytes]:
    return [encoded(MappingResource="DCMR", TemplateIdentifier=identifier)]
