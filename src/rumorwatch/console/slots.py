"""Slots: rows that never move within the file. They hold everything that a delete must erase.

When SQLite rebalances a table, it leaves stale copies of rows in its pages, which even `secure_delete` does not erase.
It has no reason to rebalance if rows are only appended, or overwritten at the same length. So a slot is never removed
or resized. It is zeroed, and later used again.
"""

from rumorwatch.console.store import Db


def put(db: Db, content: bytes) -> int:
    """Stores content and returns its slot. The content is padded with spaces to one of a few sizes, to allow reuse."""
    step = max(16, 1 << len(content).bit_length() >> 3)
    padded = content.ljust(-(-len(content) // step) * step)
    if spare := db.execute("SELECT slot FROM spare_slots WHERE size = ? LIMIT 1", [len(padded)]).fetchone():
        db.execute("DELETE FROM spare_slots WHERE size = ? AND slot = ?", (len(padded), spare[0]))
        db.execute("UPDATE slots SET content = ? WHERE slot = ?", (padded, spare[0]))
        return int(spare[0])
    return db.execute("INSERT INTO slots (content) VALUES (?)", [padded]).lastrowid or 0


def erase(db: Db, chosen: str, *values: object) -> None:
    """Zeroes slots and marks them as spare. `chosen` is an SQL query for their numbers, and `values` its parameters."""
    db.execute(f"INSERT INTO spare_slots SELECT length(content), slot FROM slots WHERE slot IN ({chosen})", values)
    db.execute(f"UPDATE slots SET content = zeroblob(length(content)) WHERE slot IN ({chosen})", values)
