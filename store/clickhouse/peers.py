"""`Peers` on ClickHouse."""

import itertools
import uuid
from contextlib import AbstractContextManager, suppress

from store.clickhouse.client import Database
from store.clickhouse.lease import NOW, Lease
from store.clickhouse.writer import Writer
from store.engine import StoreError
from store.peers import PRESENCE_SECONDS, Member, Peers, Share


class ClickHousePeers(Peers):
    possible = True

    def __init__(self, db: Database, writer: Writer, share: Share) -> None:
        self._db, self._writer, self.share = db, writer, share
        self._lead = Lease(db, "lead")
        self._id, self._versions = uuid.uuid4().hex, itertools.count(1)

    def exclusive(self) -> AbstractContextManager[object]:
        return self._writer.exclusive()

    def last_audit_seq(self) -> int:
        return self._writer.revision()

    def heal(self) -> None:
        self._writer.heal()

    def announce(self, member: Member, seconds: float = PRESENCE_SECONDS) -> None:
        self._db.command(
            f"""INSERT INTO members (id, ingesting_since_ns, share_number, shares, until_ns, _version)
                SELECT $id, $since, $number, $of, {NOW} + $ns, $version""",
            {
                "id": self._id,
                "since": member.ingesting_since_ns,
                "number": member.share and member.share.number,
                "of": member.share and member.share.of,
                "ns": int(seconds * 1e9),
                "version": next(self._versions),
            },
        )

    def members(self) -> list[Member]:
        rows = self._db.query(f"SELECT ingesting_since_ns, share_number, shares FROM members WHERE until_ns > {NOW}")
        return [Member(since_ns, Share(number, of) if of else None) for since_ns, number, of in rows.iter_rows()]

    @property
    def leads(self) -> bool:
        return self._lead.is_held

    def try_to_lead(self) -> None:
        self._lead.try_acquire()

    def leave(self) -> None:
        self._lead.release()
        with suppress(StoreError):  # then it expires
            self.announce(Member(None, None), seconds=0)
