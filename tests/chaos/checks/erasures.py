"""What was erased is in no table. The other checks show that nothing else went with it."""

import re

ERASED = "not erased"


def nothing_erased_remains(tx, ledger):
    if not ledger.erased:
        return
    words = re.compile("|".join(ledger.erased))
    for table in ("observations", "turns", "records", "revisions", "sources", "replies", "audit"):
        for word in {*words.findall(repr(tx.rows(f"SELECT * FROM {table}")))}:
            yield ERASED, f"{word} is still in {table}"
