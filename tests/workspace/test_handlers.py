import pytest

from memhost.types import operations as op
from memhost.workspace.dispatch import AsSearch, InReadScope, InTransaction, OnSnapshot
from memhost.workspace.handlers import HANDLERS, table


def test_an_operation_without_a_row_is_named():
    rows = [row for operation, row in HANDLERS.items() if operation is not op.WHY]
    with pytest.raises(LookupError, match=r"add a row .* for: memory\.why$"):
        table(rows)


def test_a_second_row_is_refused():
    again = OnSnapshot(op.WHY, HANDLERS[op.WHY].function)
    with pytest.raises(LookupError, match=r"memory\.why has two rows"):
        table([*HANDLERS.values(), again])


def test_writes_pass_the_mailbox_and_reads_do_not():
    for operation, row in HANDLERS.items():
        if isinstance(row, OnSnapshot | InReadScope | AsSearch):
            assert not operation.writes, operation.name
        if isinstance(row, InTransaction):
            assert operation.writes, operation.name
