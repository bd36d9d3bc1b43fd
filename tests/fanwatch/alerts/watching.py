"""The real store, auditor, alerter and couriers in this process, on a clock that the test moves."""

import random
import time
import tomllib

from fanwatch.alerts.alerter import Alerter
from fanwatch.alerts.courier import Courier
from fanwatch.alerts.destinations import open_destinations
from fanwatch.auditor import Auditor
from fanwatch.settings import Settings
from ingest.protobuf import decode
from tests.runs import SECOND, Run, encode, tag
from tests.servers import wait_for


class Clock:
    def __init__(self):
        self._real, self.ahead_ns = time.time_ns, 0

    def __call__(self):
        return self._real() + self.ahead_ns


class Watcher:
    """Settle and stall are hours, so that a slow machine never reaches them by itself."""

    SETTLE, STALL = 3600, 36_000

    def __init__(self, store, clock, hook, config):
        self.store, self.clock, self.hook = store, clock, hook
        defaults = {"webhook": hook.url, "settle": self.SETTLE, "stall": self.STALL}
        self.settings = Settings.model_validate(defaults | tomllib.loads(config))
        self.auditor = Auditor(store, self.settings)
        self.auditor.start()
        self._seen = 0
        self.restart()

    def restart(self):
        """As after a crash: nothing in memory is kept."""
        self.store.spans.note_outage()
        destinations = open_destinations(self.settings)
        self._alerter = Alerter(self.store, self.settings, destinations, public_url="https://fanwatch.example")
        self._couriers = [Courier(name, destination, self.store) for name, destination in destinations.items()]

    def append(self, spans, service="review-bot", *, live=True):
        self.store.spans.append(decode([encode(spans, service)]).spans, live=live)

    def send(self, spans, service="review-bot", *, live=True):
        self.append(spans, service, live=live)
        self.auditor.catch_up()
        return self.wait(0)

    def wait(self, seconds):
        """Lets time pass. Returns the status and rules of what the webhook has got since the last call."""
        self.clock.ahead_ns += int(seconds * SECOND)
        self._alerter.step()
        for courier in self._couriers:
            while courier.step() == 0:
                pass
        news, self._seen = self.hook.alerts[self._seen :], len(self.hook.alerts)
        return [(alert["status"], *alert["rules"]) for alert in news]

    def settle(self):
        return self.wait(self.SETTLE)

    def stall(self, run_id):
        self.clock.ahead_ns += self.STALL * SECOND
        before = self.store.runs.row(run_id)
        self.auditor.configure(self.settings)  # wakes it
        wait_for(lambda: self.store.runs.row(run_id) != before, "the stall")
        return self.wait(0)


class LiveRun(Run):
    """A run whose spans are sent as it goes, with a cap of one dollar."""

    def __init__(self, seed=None, cap=None):
        super().__init__(random.Random(seed), time.time_ns() - 60 * SECOND)
        self.cap = cap or {"fanout.cap.usd": 1.0}
        self.lead |= self.cap
        self.spans.clear()

    def pay(self, usd, model="gpt-4.1"):
        """One call by the lead."""
        call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "fanout.cost.usd": usd}
        usage = {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 10}
        self.span(self.root, "chat", self.clock + 0.1, self.clock + 1, call | usage)
        tag(self.spans[-1], self.cap)
        return self.take()

    def finish(self):
        self.end("", last_call=False)
        return self.take()

    def take(self):
        spans, self.spans = self.spans, []
        return spans
