"""Find leftovers in a database's pages. See https://sqlite.org/fileformat.html#b_tree_pages.

With `secure_delete`, SQLite zeroes what it deletes. But when it rebuilds a page, old copies of rows
can stay in the gap between the page's cell pointers and its cells.
"""

import struct

_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
"""By a b-tree page's first byte. Other pages have no gap."""


def has_leftovers(page: bytes) -> bool:
    """Return whether the page's gap holds anything but zeros and old cell pointers."""
    if page[0] not in _HEADER_BYTES:
        return False
    cells, first_cell = struct.unpack_from(">HH", page, 3)
    gap = page[_HEADER_BYTES[page[0]] + 2 * cells : first_cell or None]
    pointers_first_bytes = bytes(range(len(page) // 256))
    return bool(gap[::2].translate(None, pointers_first_bytes))
