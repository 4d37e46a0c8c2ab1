import socket
import struct
import threading
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from pydicom import dcmread, uid

from node.network import listener
from tests.builders import changed, radiograph, write
from tests.node.harness import SET, small_ct, small_dx
from tests.peers import storescu, wait_for

MEGABYTE = 2**20


def echoes(rig, **options):
    association = rig.associate(**options)
    answered = association.is_established and association.send_c_echo().Status == 0
    association.release()
    return answered


def stored(rig, study):
    return [dcmread(path) for path in rig.site.folder.image_files(study.key)]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"calling": "OTHER"}, "Calling AE title not recognised"),
        ({"bind_address": ("127.0.0.2", 0)}, "Calling AE title not recognised"),
        ({"called": "OTHER"}, "Called AE title not recognised"),
    ],
)
def test_only_listed_callers_get_in(served, options, reason):
    for _ in range(3):
        association = served.associate(**options)
        assert association.is_rejected
        assert association.acceptor.primitive.reason_str == reason
    assert 1 <= len(served.events("rejected")) <= 2
    assert echoes(served)


def answer_to_request(rig, called, calling, version=b"PACS 1"):
    """The type of PDU that answers an A-ASSOCIATE-RQ with these fields."""

    def part(kind, value):
        return struct.pack(">BxH", kind, len(value)) + value

    context = b"\1\0\0\0" + part(0x30, b"1.2.840.10008.1.1") + part(0x40, b"1.2.840.10008.1.2")
    user = part(0x51, struct.pack(">I", 2**14)) + part(0x52, b"1.2.3") + part(0x55, version)
    request = struct.pack(">H2x16s16s32x", 1, called, calling)
    request += part(0x10, b"1.2.840.10008.3.1.1.1") + part(0x20, context) + part(0x50, user)
    with socket.create_connection(("127.0.0.1", rig.port)) as caller:
        caller.sendall(struct.pack(">BxI", 1, len(request)) + request)
        return {2: "accept", 3: "reject", 7: "abort"}[caller.recv(4096)[0]]


def test_ae_titles_may_be_padded_with_nul_and_every_rejection_is_logged(served):
    assert answer_to_request(served, b"SHOULDER", b"PACS") == "accept"
    assert answer_to_request(served, b"SHOULDER \0\xcd\xcd", b"PACS\0old", b"PACS\0\0") == "accept"
    assert answer_to_request(served, b"SHOULDER", b"OTHER") == "reject"
    assert answer_to_request(served, b"SHOULDER", b"") == "reject"
    assert answer_to_request(served, b"SHOULDER", b" " * 16) == "abort"
    wait_for(lambda: len(served.events("rejected")) == 3)
    first, _, last = (event.summary for event in served.events("rejected"))
    assert first.startswith("Rejected OTHER@127.0.0.1.") and "blank AE title" in last


def test_an_ae_title_counts_only_from_its_own_address(rig):
    callers = [{"ae_title": "A", "host": "localhost"}, {"ae_title": "B", "host": "127.0.1.0/24"}]
    with rig.configure(callers=callers).running():
        assert echoes(rig, calling="A")
        assert echoes(rig, calling="B", bind_address=("127.0.1.7", 0))
        assert not echoes(rig, calling="B")
        assert not echoes(rig, calling="A", bind_address=("127.0.1.7", 0))


def test_a_load_balancer_s_probes_lock_nobody_out(served):
    me = psutil.Process()
    threads, files, memory = threading.active_count(), me.num_fds(), me.memory_info().rss
    for number in range(1000):
        with socket.create_connection(("127.0.0.1", served.port)) as probe:
            if number % 50 == 0:
                probe.sendall(b"GET / HTTP/1.0\r\n\r\n")
    assert echoes(served)
    wait_for(
        lambda: threading.active_count() <= threads and me.num_fds() <= files + 10,
        listener.GREETING_SECONDS - 1,
    )
    assert me.memory_info().rss < memory + 50 * MEGABYTE
    assert not served.events("rejected")


def test_silent_connections_take_no_association_s_place(rig):
    with rig.configure(limits={"associations": 2}).running(), ExitStack() as held:
        for source in ("127.0.0.1", "127.0.0.2") * 20:
            held.enter_context(socket.create_connection(("127.0.0.1", rig.port), source_address=(source, 0)))
        first, second, third = (rig.associate() for _ in range(3))
        assert first.is_established and second.is_established
        assert third.acceptor.primitive.reason_str == "Local limit exceeded"
        first.release()
        second.release()
        wait_for(lambda: echoes(rig))


def test_a_pdu_that_claims_gigabytes_is_not_waited_for(served):
    with socket.create_connection(
        ("127.0.0.1", served.port), timeout=listener.GREETING_SECONDS - 1
    ) as caller:
        caller.sendall(struct.pack(">BBL", 1, 0, 2**32 - 1))
        assert caller.recv(100) == b""
    assert echoes(served)


@pytest.mark.parametrize(
    ("offered", "chosen"),
    [
        ([uid.JPEGLosslessSV1], uid.JPEGLosslessSV1),
        ([uid.JPEGBaseline8Bit, uid.JPEG2000Lossless], uid.JPEG2000Lossless),
        ([uid.JPEG2000, uid.JPEGLSNearLossless, uid.ImplicitVRLittleEndian], uid.ImplicitVRLittleEndian),
        ([uid.JPEGExtended12Bit], uid.JPEGExtended12Bit),
        ([uid.MPEG4HP41], uid.MPEG4HP41),
    ],
)
def test_the_least_lossy_syntax_is_chosen(served, offered, chosen):
    association = served.associate(contexts=[(uid.CTImageStorage, offered)])
    assert association.accepted_contexts[1].transfer_syntax == [chosen]
    association.release()


def test_every_kind_of_object_is_accepted_so_that_no_queue_blocks(served, pacs):
    classes = (
        uid.MRImageStorage,
        uid.XRayRadiationDoseSRStorage,
        "1.3.12.2.1107.5.9.1",
        "1.2.840.10008.5.1.4.1.1.6",
    )
    others = [
        changed(image, SOPClassUID=c, Modality="OT") for image, c in zip(small_ct(), classes, strict=True)
    ]
    assert served.send(others) == [0] * 4
    [study] = served.settled()
    assert (study.state, study.images, pacs.received) == ("no_shoulder", 4, [])
    association = served.associate(contexts=[("1.2.840.10008.5.1.4.1.2.2.1", None)])
    assert [context.abstract_syntax.name for context in association.accepted_contexts] == [
        "Verification SOP Class"
    ]
    association.release()


@pytest.mark.parametrize("option", ["-xe", "-xi", "-xb", "-xd"])
def test_a_large_radiograph_in_small_pdus_arrives_as_sent(served, tmp_path, option):
    pixels = np.random.default_rng(0).integers(0, 16, (3000 if option == "-xe" else 1200,) * 2, np.uint16)
    files = write(
        [radiograph(pixels, PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 192")], tmp_path / "dx"
    )
    storescu(served.port, "SHOULDER", files, "-R", "+C", option, "--max-send-pdu", 16384)
    [study] = served.settled()
    assert study.identity.patient_name == "Müller^Zoë"
    assert np.array_equal(stored(served, study)[0].pixel_array, pixels)


def test_our_own_results_start_no_loop(served, pacs):
    served.send(small_ct())
    [before] = served.settled()
    assert served.send(list(pacs.received)) == [0] * SET
    wait_for(lambda: served.events("ignored"))
    [after] = served.settled()
    assert (after.revision, after.images, len(pacs.received)) == (before.revision, 4, SET)


def test_two_patients_under_one_study_uid_stay_apart(served, pacs):
    others = [*small_ct(PatientID="P2"), *small_ct(PatientName="Roe^Joe")]
    for number, image in enumerate(others, 1):
        image.PixelData = bytes([number]) * len(image.PixelData)
    served.send([*small_ct(), *others])
    assert [study.images for study in served.settled(3)] == [4, 4, 4]
    patients = {(report.PatientID, str(report.PatientName)) for report in pacs.reports}
    assert patients == {("P1", "Doe^Jane"), ("P2", "Doe^Jane"), ("P1", "Roe^Joe")}


@pytest.mark.filterwarnings("ignore:.*[Ii]nvalid value")
def test_no_uid_or_tag_reaches_a_path(served, tmp_path):
    keywords = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "PatientID")
    odd = changed(small_dx()[0], Modality="OT", **dict.fromkeys(keywords, "../../../../escaped"))
    assert served.send([odd]) == [0]
    assert served.settled()[0].images == 1
    assert not list(tmp_path.parent.rglob("*escaped*"))


def test_an_instance_without_a_study_uid_is_refused_and_the_next_is_taken(served):
    assert served.send([changed(small_dx()[0], StudyInstanceUID=None), *small_dx(2)]) == [0xA900, 0]
    assert "no Study Instance UID" in wait_for(lambda: served.events("refused"))[0].summary


def test_limits_refuse_and_keep_nothing(rig):
    rig.configure(limits={"instance_mb": 1, "decoded_mb": 2, "instances_per_study": 3})
    large = radiograph(np.zeros((1000, 1000), np.uint16))
    deflated = changed(large)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    with rig.running():
        assert rig.send([large, deflated, *small_dx(Rows=60000, Columns=60000)]) == [0xA700] * 3
        assert not rig.studies()
        assert rig.send(small_ct()) == [0, 0, 0, 0xA700]
        assert rig.send(small_ct()[:3]) == [0, 0, 0]
        assert rig.settled()[0].images == 3
    assert not any(slot.stat().st_size for slot in rig.site.folder.slots.folder.iterdir())


def test_instances_larger_than_a_memory_cap_are_taken_or_refused_cleanly(rig, tmp_path):
    [file] = write([radiograph(np.zeros((8192, 8192), np.uint16), Modality="OT")], tmp_path / "dx")
    with rig.configure(limits={"instance_mb": 100}).process() as process:
        rig.send(small_dx())
        rig.settled()
        node = psutil.Process(process.pid)
        cap = node.memory_info().data + 80 * MEGABYTE
        node.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        for option in ("-xe", "-xd"):
            refused = storescu(rig.port, "SHOULDER", [file], "-v", "-R", "+C", option, check=False)
            assert "Refused: OutOfResources" in refused.stderr
        [file] = write([radiograph(np.zeros((7000, 7000), np.uint16), Modality="OT")], tmp_path / "less")
        storescu(rig.port, "SHOULDER", [file])
        assert len(rig.settled(2)) == 2


def test_a_caller_that_falls_silent_is_cut_off_and_its_study_is_measured(rig):
    images = small_ct()
    with rig.configure(listener={"idle_seconds": 2, "incomplete_seconds": 1000}).running():
        association = rig.associate(images)
        assert association.send_c_store(images[0]).Status == 0
        assert rig.settled()[0].state == "measured"
        # The study is measured shortly before `idle_seconds` end, and the caller is cut off when they do.
        wait_for(lambda: not association.is_established, seconds=10)
