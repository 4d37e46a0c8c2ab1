import socket

from node.admin.checks import check_connections
from sr_templates.kinds import SOP_CLASSES, ResultKind
from tests.node.harness import Pacs
from tests.peers import free_port


def faults(rig):
    return {each.subject: each.words for each in check_connections(rig.settings) if not each.passed}


def test_a_sound_node_passes_whether_or_not_it_runs(rig):
    assert faults(rig) == {}
    with rig.running():
        assert faults(rig) == {}


def test_every_fault_is_found_in_one_run_with_what_to_do(rig, pacs):
    with (
        Pacs("OLD", [SOP_CLASSES[ResultKind.KEY_IMAGE]]) as old,
        socket.create_server(("127.0.0.1", rig.port)),
    ):
        rig.configure(
            limits={"free_disk_mb": 1e15},
            callers=[{"ae_title": "FAR", "host": "192.0.2.1"}],
            source=pacs.destination,
            destinations=[
                old.destination | {"kinds": ["key_image", "segmentation"]},
                old.destination | {"kinds": ["key_image"], "name": "pictures"},
                pacs.destination | {"storage_commitment": True},
                {"ae_title": "DEAD", "host": "127.0.0.1", "port": free_port()},
                {"name": "share", "folder": "not/mounted"},
            ],
        )
        found = faults(rig)
    expected = {
        "Data folder": "Make room",
        "Listener": "Address already in use",
        "Caller FAR": "Change listener.host",
        "Destination OLD@": "does not accept segmentation.",
        "Destination PACS": "does not offer storage commitment",
        "Destination DEAD": "Check that it runs",
        "Destination share": "cannot be written",
        "Source": "does not offer Study Root",
    }
    assert len(found) == len(expected)
    for (subject, words), (start, part) in zip(found.items(), expected.items(), strict=True):
        assert subject.startswith(start) and part in words
