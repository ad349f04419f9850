"""The file in an output folder that lets a run resume: a line of drawn seeds, then a line for each finished task."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import index
from pathlib import Path

from pydantic import TypeAdapter

from augcfg._cli.files import remove_partials, write_files
from augcfg._cli.run.tasks import Receipt
from augcfg._errors import Error

JOURNAL = ".augcfg-journal"


class Journal:
    """The receipts of earlier runs. A worker checks each against the files, so a wrong one only repeats work."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.receipts: dict[str, Receipt] = {}
        self._drawn_seeds: dict[str, int] = {}
        with suppress(FileNotFoundError), (folder / JOURNAL).open("rb") as file:
            with suppress(ValueError):
                self._drawn_seeds = TypeAdapter(dict[str, int]).validate_json(file.readline())
            for line in file:
                with suppress(ValueError, TypeError):  # A crash may have cut the line short. Its task is done again.
                    stem, (made_from, checksums, entry, *partners) = json.loads(line)
                    self.receipts[str(stem)] = Receipt(made_from, dict(checksums), entry, tuple(map(index, partners)))

    def seed_for(self, config_fingerprint: str) -> int:
        """The seed that an earlier run of this config drew, or else a new random one."""
        return self._drawn_seeds.setdefault(config_fingerprint, secrets.randbits(32))

    def add(self, stem: str, receipt: Receipt) -> None:
        self.receipts[stem] = receipt
        with (self.folder / JOURNAL).open("ab") as file:
            file.write(self._line(stem))

    def rewrite(self) -> None:
        """Writes the journal anew, without torn or outdated lines, in an order that does not depend on the workers."""
        lines = [json.dumps(self._drawn_seeds).encode() + b"\n", *map(self._line, sorted(self.receipts))]
        write_files(self.folder, {JOURNAL: b"".join(lines)})

    def _line(self, stem: str) -> bytes:
        made_from, checksums, entry, partners = self.receipts[stem]
        return json.dumps([stem, [made_from, checksums, entry, *partners]]).encode() + b"\n"


@contextmanager
def claimed(folder: Path) -> Iterator[Journal]:
    """Locks an output folder against other runs, and removes partial files before and after."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".augcfg-lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise Error(f"another run is writing to '{folder}'; wait for it, or choose another folder") from None
    try:
        remove_partials(folder)
        yield Journal(folder)
    finally:
        remove_partials(folder)
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()
