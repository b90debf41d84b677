"""Features kept on disk by content, so that a moved or relabelled photo costs nothing again."""

import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from minidl.support.files import cache_folder
from minidl.support.terminal import note

LIMIT = 10**9  # bytes of features; past it, those that were used longest ago go

_TABLES = """
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS uses (key BLOB PRIMARY KEY, size INTEGER, time REAL) WITHOUT ROWID;
"""
_PAST_THE_LIMIT = """
SELECT key FROM (SELECT key, sum(size) OVER (ORDER BY time DESC, key) AS total FROM uses)
WHERE total > ?
"""


def location() -> Path:
    return cache_folder() / "features.sqlite"


class FeatureCache:
    """Bytes under keys, in one SQLite file that processes can share.

    A cache only saves time. So one that is damaged starts afresh, and one that cannot be used is
    mentioned once and then does nothing.
    """

    def __init__(self) -> None:
        self.path = location()
        self._usable = True

    def get(self, keys: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """The place in `keys` and the value of each one that is kept."""
        with self._unless_broken(), self._transaction() as database:
            for place, key in enumerate(keys):
                for (value,) in database.execute("SELECT value FROM features WHERE key = ?", [key]):
                    yield place, value
            now = time.time()
            database.executemany("UPDATE uses SET time = ? WHERE key = ?", ((now, k) for k in keys))

    def put(self, entries: Mapping[bytes, bytes]) -> None:
        """Keep these, and make room for them."""
        with self._unless_broken(), self._transaction() as database:
            uses = [(key, len(value), time.time()) for key, value in entries.items()]
            database.executemany("REPLACE INTO features VALUES (?, ?)", entries.items())
            database.executemany("REPLACE INTO uses VALUES (?, ?, ?)", uses)
            if database.execute("SELECT total(size) FROM uses").fetchone()[0] > LIMIT:
                stale = database.execute(_PAST_THE_LIMIT, [LIMIT]).fetchall()
                database.executemany("DELETE FROM features WHERE key = ?", stale)
                database.executemany("DELETE FROM uses WHERE key = ?", stale)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        if self._usable:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        place = self.path if self._usable else ":memory:"
        with closing(sqlite3.connect(place, timeout=30)) as database, database:
            database.executescript(_TABLES)
            yield database

    @contextmanager
    def _unless_broken(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:
            self._usable = False
            note(
                f"Features cannot be kept in {self.path} ({error}), so the next run is no quicker."
            )
        except sqlite3.DatabaseError:
            with suppress(OSError):
                self.path.unlink()
