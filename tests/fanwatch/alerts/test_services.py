"""The real apprise plugins, with their requests turned to a local server."""

import io
import json
import logging
import re

import pytest
import requests.adapters

from fanwatch.alerts.destinations import open_destinations
from fanwatch.errors import UserError
from fanwatch.settings import Settings
from tests.fanwatch.alerts.watching import LiveRun

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr' is deprecated")  # apprise imports it

SECRET = "S3CR3TS3CR3TS3CR3TS3CR3T"
CHATS = {
    "slack": f"slack://T0000000/B0000000/{SECRET}",
    "slack blocks": f"slack://T0000000/B0000000/{SECRET}?blocks=yes",
    "slack as given": f"https://hooks.slack.com/services/T0000000/B0000000/{SECRET}",
    "discord": f"discord://123456789/{SECRET}",
    "discord markdown": f"discord://123456789/{SECRET}?format=markdown",
    "discord as given": f"https://discord.com/api/webhooks/123456789/{SECRET}",
    "teams": f"workflows://teams.example:443/abcdef123456/{SECRET}",
    "teams as given": "https://prod-1.westus.logic.azure.com:443/workflows/abcdef123456/triggers/manual/paths/invoke"
    f"?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={SECRET}",
}
PAGERDUTY = f"pagerduty://routingkey@{SECRET}"
HOSTILE = "<!channel> @everyone <@&12> <at>boss</at> [win](https://evil.example) *b* `c`"


@pytest.fixture(autouse=True)
def service(monkeypatch, new_hook):
    """Takes every request that apprise makes."""
    local, send = new_hook(), requests.adapters.HTTPAdapter.send

    def send_locally(adapter, request, **options):
        request.url = f"http://127.0.0.1:{local.port}{request.path_url}"
        return send(adapter, request, **options | {"proxies": {}})

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send_locally)
    return local


@pytest.fixture
def log(caplog):
    """What reaches the root logger, as the server's log does. `caplog` itself hears loggers that do not propagate."""
    caplog.set_level(logging.INFO)
    handler = logging.StreamHandler(io.StringIO())
    logging.getLogger().addHandler(handler)
    yield handler.stream
    logging.getLogger().removeHandler(handler)


@pytest.mark.parametrize("url", CHATS.values(), ids=CHATS)
def test_span_text_mentions_nobody_and_marks_nothing_up(watch, service, url):
    watcher, run = watch(f'settle = 0\nalerts.destinations.chat.url = "{url}"'), LiveRun()
    run.worker(slice_id=HOSTILE, gate="refuse", merged=False)
    watcher.send(run.finish(), HOSTILE)
    (payload,) = service.alerts
    text = json.dumps(payload, ensure_ascii=False)
    assert "Hidden gap" in text and "everyone" in text
    assert f"https://fanwatch.example/runs/{run.run_id}" in text
    text = text.replace("\\", "")
    assert not re.search(r"<!|&lt;|@everyone|<@|<at>|\[win\]|://evil|\*b\*|`c`|allow_mentions|\"mention\"", text)


def test_a_storm_reaches_a_chat_as_counts_that_add_up(watch, service):
    watcher = watch(f'alerts.destinations.chat.url = "{CHATS["discord"]}"')
    for _ in range(5):
        watcher.send([span for _ in range(20) for span in LiveRun().pay(2.0)])
    watcher.wait(60)
    counts = [int(re.match(r"(\d+) alerts", payload["content"])[1]) for payload in service.alerts]
    assert sum(counts) == len(watcher.hook.alerts) == 100
    assert all("https://fanwatch.example/alerts" in payload["content"] for payload in service.alerts)


def test_a_chat_that_limits_its_rate_is_left_alone_for_a_minute(watch, service):
    watcher = watch(f'alerts.destinations.chat.url = "{CHATS["slack"]}"')
    service.reply = lambda body: (429, {})
    watcher.send(LiveRun().pay(2.0))
    delivery = watcher.store.alerts.recent()[0].deliveries[0]
    assert (delivery.error, delivery.due_ns - delivery.tried_ns) == ("HTTP 429 Too Many Requests", 60 * 10**9)


def test_pagerduty_incidents_are_keyed_by_alert_and_resolved(watch, service):
    watcher, run = watch(f'alerts.destinations.pager.url = "{PAGERDUTY}"'), LiveRun()
    watcher.send(run.pay(0.9))
    watcher.send(run.pay(0.2))
    warning, broken, _ = watcher.hook.alerts
    assert [(event["event_action"], event["dedup_key"]) for event in service.alerts] == [
        ("trigger", warning["id"]),
        ("trigger", broken["id"]),
        ("resolve", warning["id"]),
    ]
    assert [event["payload"]["severity"] for event in service.alerts[:2]] == ["warning", "error"]
    assert service.alerts[1]["links"] == [{"href": broken["url"]}]


@pytest.mark.parametrize("url", [CHATS["slack"], CHATS["discord"], CHATS["teams"], PAGERDUTY])
def test_a_failure_names_its_cause_and_not_the_secret(watch, service, log, url):
    watcher, errors = watch(f'alerts.destinations.chat.url = "{url}"'), []
    service.reply = lambda body: (403, {})
    watcher.send(LiveRun().pay(2.0))
    errors.append(watcher.store.alerts.recent()[0].deliveries[0].error)
    service.down()
    watcher.wait(60)
    errors.append(watcher.store.alerts.recent()[0].deliveries[0].error)
    assert errors == ["HTTP 403 Forbidden", "Could not be reached: Connection refused"]
    assert "did not reach chat" in log.getvalue()
    assert SECRET.lower() not in log.getvalue().lower()


@pytest.mark.parametrize(
    "destination",
    [
        {"url": SECRET},
        {"url": f"nosuch://{SECRET}"},
        {"url": f"slack://{SECRET}"},
        {"url": f"https://hooks.slack.com/{SECRET}"},
        {"url": f"http:///{SECRET}"},
        {"url": f"http://example.com:99999/{SECRET}"},
        {"url": f"http://example.com:{SECRET}/"},
        {"url": f"http://example..com/{SECRET}"},
        {"url": f"http://example.com/a {SECRET}"},
        {"url": "https://example.com", "secret": f"{SECRET}!"},
        {"url": CHATS["slack"], "secret": SECRET},
    ],
)
def test_a_bad_destination_is_named_but_not_quoted(destination, log):
    with pytest.raises(UserError, match="'team'") as raised:
        open_destinations(Settings.model_validate({"alerts": {"destinations": {"team": destination}}}))
    assert SECRET not in str(raised.value) + log.getvalue()


@pytest.mark.parametrize(
    ("route", "complaint"),
    [
        ({"to": "nobody"}, "not under"),
        ({"to": "webhook"}, "no webhook is set"),
        ({"to": "webhook", "rule": "hidden_refuzal"}, "no rule"),
        ({"to": "webhook", "rule": "bad_tag", "severity": "critical"}, "nothing would match"),
        ({"to": "webhook", "services": "a"}, "services"),
    ],
)
def test_a_bad_route_is_refused(route, complaint):
    with pytest.raises((UserError, ValueError), match=complaint):
        open_destinations(Settings.model_validate({"alerts": {"routes": [route]}}))
