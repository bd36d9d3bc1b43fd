"""An open store, with what works on it."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from fanwatch.address_file import withdraw_address
from fanwatch.settings import Settings
from store import open_store
from store.peers import EVERY_TRACE, Share

if TYPE_CHECKING:
    from fanwatch.auditor import Auditor


class Workspace:
    def __init__(
        self,
        settings: Settings,
        *,
        create: bool,
        reread: Callable[[], Settings] | None = None,
        share: Share = EVERY_TRACE,
    ) -> None:
        """`reread` gives the settings as they would be if the program were started again now."""
        self.settings = settings  # of whoever holds the store
        self.reread = reread or (lambda: settings)
        self.store = open_store(settings.db, create=create, share=share)
        withdraw_address(settings.db)
        self._is_auditing = False

    @cached_property
    def auditor(self) -> "Auditor":
        from fanwatch.auditor import Auditor

        return Auditor(self.store, self.settings, isolated=True)

    def start_auditor(self) -> None:
        """From now on, audit spans as they are stored."""
        if not self._is_auditing:
            self._is_auditing = True
            self.auditor.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.store:
            if "auditor" in vars(self):
                self.auditor.stop()
