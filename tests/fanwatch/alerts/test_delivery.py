"""Retries, signatures and grouping."""

import base64
import re
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks.webhooks import Webhook

from tests.fanwatch.alerts.watching import LiveRun
from tests.servers import build_run
from tests.store.databases import on_each_engine

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # apprise imports it

BROKEN = ("firing", "cap_exceeded")


def last_delivery(watcher):
    return watcher.store.alerts.recent()[0].deliveries[0]


def test_a_post_is_signed_when_a_secret_is_set(watch):
    secret = "whsec_" + base64.b64encode(b"k" * 32).decode()
    watcher = watch(f'webhook_secret = "{secret}"')
    watcher.send(LiveRun().pay(2.0), "tjänst")
    (post,) = watcher.hook.posts
    assert Webhook(secret).verify(post.body, post.headers)["id"] == post.headers["webhook-id"]


def test_retries_back_off_and_keep_the_body(watch, hook):
    watcher = watch()
    hook.reply = lambda body: (500, {})
    watcher.send(LiveRun().pay(2.0))
    pauses = []
    for _ in range(8):
        delivery = last_delivery(watcher)
        pauses.append(round((delivery.due_ns - delivery.tried_ns) / 1e9))
        watcher.wait(pauses[-1])
    assert pauses == sorted(pauses) and pauses[0] <= 2 and pauses[-1] == 60
    assert last_delivery(watcher).error == "HTTP 500 Internal Server Error"
    assert watcher.store.alerts.count(only_failed=True) == 1
    hook.reply = lambda body: (204, {})
    assert watcher.wait(60) == [BROKEN]
    assert len({post.body for post in hook.posts}) == 1
    assert watcher.store.alerts.backlog() == []


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_the_whole_destination(watch, hook, as_date):
    watcher = watch()
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=1000), usegmt=True) if as_date else "1000"
    hook.reply = lambda body: (429, {"Retry-After": later})
    watcher.send(LiveRun().pay(2.0))
    hook.reply = lambda body: (200, {})
    assert watcher.send(LiveRun().pay(2.0)) + watcher.wait(500) == []
    assert watcher.wait(501) == [BROKEN, BROKEN]


@on_each_engine
def test_spend_goes_ahead_of_a_backlog(watch, hook):
    watcher = watch("settle = 0")
    hook.reply = lambda body: (429, {"Retry-After": "1000"})
    watcher.send([span for _ in range(3) for span in build_run("refused_and_hidden")[0]])
    watcher.send(LiveRun().pay(2.0))
    hook.reply = lambda body: (200, {})
    assert watcher.wait(1000) == [BROKEN, *[("firing", "hidden_refusal")] * 3]


def test_a_start_retries_at_once(watch, hook):
    watcher = watch()
    hook.reply = lambda body: (503, {"Retry-After": "1000"})
    watcher.send(LiveRun().pay(2.0))
    hook.reply = lambda body: (200, {})
    watcher.restart()
    assert watcher.wait(0) == [BROKEN]


def test_a_resolution_never_overtakes_its_alert(watch, hook):
    watcher, run = watch("settle = 0"), LiveRun()
    hook.down()
    watcher.send(run.pay(0.9))
    for _ in range(6):
        watcher.wait(60)
    assert last_delivery(watcher).error == "Could not be reached: Connection refused"
    hook.up()
    assert watcher.send(run.finish()) + watcher.wait(60) == [("firing", "cap_warning"), ("resolved", "cap_warning")]


def test_a_message_that_is_never_taken_holds_up_no_other_and_is_given_up(watch, hook):
    watcher = watch()
    hook.reply = lambda body: (500 if b"poison" in body else 400 if b"invalid" in body else 200, {})
    watcher.send(LiveRun().pay(2.0), "poison")
    for _ in range(6):
        watcher.wait(60)
    watcher.wait(1)
    assert watcher.send(LiveRun().pay(2.0), "invalid") + watcher.send(LiveRun().pay(2.0)) == [BROKEN]
    assert [(it.queued, it.retrying, it.failed) for it in watcher.store.alerts.backlog()] == [(1, 1, 1)]
    watcher.wait(24 * 3600)
    assert [(it.queued, it.failed) for it in watcher.store.alerts.backlog()] == [(0, 2)]


def test_a_dead_destinations_queue_does_not_grow_for_ever(watch, hook):
    watcher = watch()
    hook.down()
    watcher.send([span for _ in range(5) for span in LiveRun().pay(2.0)])
    watcher.wait(24 * 3600)
    assert [(it.queued, it.failed) for it in watcher.store.alerts.backlog()] == [(0, 5)]


@on_each_engine
def test_messages_for_a_destination_that_was_removed_are_given_up_after_a_day(watch, hook):
    watcher = watch()
    hook.down()
    watcher.send(LiveRun().pay(2.0))
    watcher.settings = watcher.settings.model_copy(update={"webhook": None})
    for seconds, state in ((60, "queued"), (24 * 3600, "failed")):
        watcher.restart()
        watcher.wait(seconds)
        assert last_delivery(watcher).state == state


def test_with_no_destination_an_alert_is_still_recorded(watch):
    watcher = watch()
    watcher.settings = watcher.settings.model_copy(update={"webhook": None})
    watcher.restart()
    watcher.send(LiveRun().pay(2.0))
    (fired,) = watcher.store.alerts.recent()
    assert (fired.alert.rules, fired.deliveries) == (["cap_exceeded"], [])
    assert fired.alert.fired_ns <= time.time_ns()


def test_mail_says_what_happened_and_is_retried(watch, mailbox):
    watcher, run = watch(f'alerts.destinations.mail.url = "{mailbox.url}"'), LiveRun()
    mailbox.answer = "451 Try later"
    watcher.send(run.pay(0.9), "bot\r\nBcc: thief@example.com <b>")
    assert last_delivery(watcher).error == "The mail server answered 451"
    mailbox.answer = "250 OK"
    watcher.wait(60)
    watcher.send(run.pay(0.2), "bot\r\nBcc: thief@example.com <b>")
    watcher.wait(60)
    warning, broken = mailbox.mails  # and no "resolved" beside a broken cap
    assert re.match("Near its cap: bot", warning["subject"]) and re.match("Cap broken: bot", broken["subject"])
    assert broken["bcc"] is None
    assert all("<b>" not in part.get_content() for part in broken.walk() if not part.is_multipart())
    assert f"https://fanwatch.example/runs/{run.run_id}" in broken.get_body(["plain"]).get_content()
