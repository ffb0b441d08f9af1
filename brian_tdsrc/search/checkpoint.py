"""A sweep's results so far, kept in an SQLite file so that a kill loses none of them."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .call import Keywords, Outcomes
from .fingerprint import fingerprints

_APPLICATION_ID = int.from_bytes(b"TDSR")
_CREATE = f"""
    BEGIN IMMEDIATE;
    PRAGMA application_id = {_APPLICATION_ID};
    CREATE TABLE IF NOT EXISTS results (run, readout, rows, PRIMARY KEY (run, readout));
    COMMIT;
"""


@dataclass(frozen=True)
class Checkpoint:
    """Outcomes by the positions of their run and readout. The file holds them by their keys."""

    database: sqlite3.Connection
    run_keys: Sequence[str | int]
    readout_keys: Sequence[str | int]

    def rows(self, run: int, readout: int) -> list[dict[str, Any]]:
        """The stored rows, or none."""
        query = "SELECT rows FROM results WHERE run = ? AND readout = ?"
        found = self.database.execute(query, [self.run_keys[run], self.readout_keys[readout]])
        return [row for (outcome,) in found for row in json.loads(outcome)]

    def missing(self, run: int) -> list[int]:
        """The readouts of `run` that have no outcome yet, or that failed."""
        outcomes = (self.rows(run, i) for i in range(len(self.readout_keys)))
        return [i for i, rows in enumerate(outcomes) if not rows or "error" in rows[0]]

    def add(self, run: int, outcomes: Outcomes) -> None:
        records = [(self.run_keys[run], self.readout_keys[i], outcomes[i]) for i in outcomes]
        with self.database:
            self.database.executemany("REPLACE INTO results VALUES (?, ?, ?)", records)


@contextmanager
def open_checkpoint(
    path: Any, function: Any, runs: list[Keywords], readouts: list[Keywords]
) -> Iterator[Checkpoint]:
    """Open or create the file, and leave any other kind of file alone. None is in memory."""
    keys: list[Any] = [range(len(runs)), range(len(readouts))]
    if path is not None:
        keys = [fingerprints(function, runs), fingerprints(function, readouts)]
        path = Path(path).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            database = stack.enter_context(closing(sqlite3.connect(path or ":memory:", timeout=60)))
            if database.execute("PRAGMA page_count").fetchone() == (0,):
                database.executescript(_CREATE)
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise sqlite3.DatabaseError("it belongs to another program")
        except sqlite3.DatabaseError as error:
            raise ValueError(
                f"checkpoint '{path}' cannot hold a sweep's results ({error}). Name a new file."
            ) from None
        yield Checkpoint(database, *keys)
