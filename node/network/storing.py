"""The answer to a C-STORE request, whether it comes to the listener or during a C-GET."""

from pydicom import Dataset
from pynetdicom import evt

from node.spool.instance import CANNOT_UNDERSTAND, Instance, Refusal
from node.spool.receiver import Receiver


def answer_store(event: evt.Event, receiver: Receiver) -> Dataset:
    answer = Dataset()
    try:
        instance = getattr(event.request, "DataSet", None)
        if not isinstance(instance, Instance):
            raise Refusal(CANNOT_UNDERSTAND, "The request has no data set.")
        receiver.store(instance)
        answer.Status = 0
    except Refusal as refusal:
        answer.Status = refusal.status
        answer.ErrorComment = refusal.reason[:64]
    return answer
