"""The pieces that a trace file is cut into, and what can be wrong with one."""

from dataclasses import dataclass

from ingest.settings import MIB

BATCH_BYTES = 4 * MIB
MAX_RECORD_BYTES = 1024 * MIB
TOO_LONG = f"a record is larger than {MAX_RECORD_BYTES // MIB:,} MiB"
CUT_SHORT = "the file ends in the middle of a record"


@dataclass(frozen=True)
class Record:
    place: str  # "line 3" or "offset 120"
    data: bytes
    is_json: bool


@dataclass(frozen=True)
class Flaw:
    place: str | None
    cause: str
    foreign: bool = False  # sound, but no trace
