"""Each message arrived once, and in its sender's order."""

from collections import Counter

from tests.chaos.checks.observations import DUPLICATED, LOST

OUT_OF_ORDER = "out of order"


def delivered_once_in_order(tx, ledger):
    for sender in ledger.sent.keys() | ledger.received.keys():
        sent, received = ledger.sent[sender], ledger.received[sender]
        for number in set(sent) - set(received):
            yield LOST, f"message {number} of {sender} never arrived"
        may_arrive = Counter({*sent, *ledger.unanswered[sender]})
        for number in Counter(received) - may_arrive:
            yield DUPLICATED, f"message {number} of {sender} arrived more often than it was sent"
        if received != sorted(received):
            yield OUT_OF_ORDER, f"the messages of {sender} arrived as {received[:50]}"
