"""What the person on call hears, and when."""

import random
import time

import pytest

from fanwatch.alerts import alerter
from store.reviews import ReviewStatus
from tests.fanwatch.alerts.watching import LiveRun
from tests.runs import CASES, tag
from tests.servers import build_run
from tests.store.databases import on_each_engine

GAP = ("firing", "hidden_refusal")


def gap_with_cure():
    """A run that hides a refusal until the spans of its second attempt arrive."""
    run = LiveRun(cap={"fanout.cap.usd": 50.0})
    run.separate_gates = False
    run.good(2)
    run.worker(slice_id="auth", gate="refuse", merged=False)
    early = run.take()
    run.worker(slice_id="auth", start=8.0)
    cure = run.take()
    return run, early + run.finish(), cure


@on_each_engine
def test_a_gap_fires_once_it_has_settled_and_never_again(watch):
    watcher = watch()
    spans, expected = build_run("refused_and_hidden")
    assert watcher.send(spans) == []
    assert watcher.settle() == [GAP]
    assert watcher.send(spans) + watcher.settle() == []
    watcher.restart()
    watcher.auditor.reaudit()
    assert watcher.wait(0) + watcher.settle() == []

    (alert,) = watcher.hook.alerts
    refused = [name for name, worker in expected["workers"].items() if worker["state"] == "refused"]
    assert (alert["run_id"], alert["verdict"]) == (expected["run_id"], "hidden_gap")
    assert [worker["id"] for worker in alert["workers"]] == refused
    assert alert["spend"]["usd"] == pytest.approx(expected["spend"]["usd"])
    assert alert["url"] == f"https://fanwatch.example/runs/{expected['run_id']}"
    assert "refused" in alert["summary"]


def test_of_all_cases_in_shuffled_batches_just_gaps_and_broken_caps_fire(watch):
    watcher, rnd = watch(), random.Random(5)
    built = [build_run(case, seed=seed) for seed, case in enumerate(CASES)]
    spans = [span for own, _ in built for span in own]
    rnd.shuffle(spans)
    for part in range(4):
        watcher.send(spans[part::4])
    watcher.settle()
    firing = {alert["id"]: alert for alert in watcher.hook.alerts if "cap_warning" not in alert["rules"]}
    wanted = [run["run_id"] for _, run in built if run["verdict"] == "hidden_gap" or "cap_exceeded" in run["rules"]]
    assert sorted(alert["run_id"] for alert in firing.values()) == sorted(wanted)
    assert {alert["status"] for alert in firing.values()} == {"firing"}


def test_a_gap_that_closes_within_the_settle_time_is_never_told(watch):
    watcher, (_, spans, cure) = watch(), gap_with_cure()
    assert watcher.send(spans) + watcher.wait(watcher.SETTLE / 2) + watcher.send(cure) + watcher.settle() == []
    assert watcher.store.alerts.count() == 0


def test_late_spans_resolve_a_gap_under_the_same_id(watch):
    watcher, (_, spans, cure) = watch(), gap_with_cure()
    assert watcher.send(spans) + watcher.settle() == [GAP]
    assert watcher.send(cure) + watcher.settle() == [("resolved", "hidden_refusal")]
    firing, resolved = watcher.hook.alerts
    assert (resolved["id"], resolved["verdict"]) == (firing["id"], "verified")
    assert len({post.headers["webhook-id"] for post in watcher.hook.posts}) == 2


def test_settling_starts_again_after_a_restart_or_an_outage(watch):
    watcher = watch()
    watcher.send(build_run("refused_and_hidden")[0])
    assert watcher.wait(watcher.SETTLE * 0.7) == []
    watcher.restart()
    assert watcher.wait(watcher.SETTLE * 0.7) == []
    watcher.store.spans.note_outage()
    assert watcher.wait(watcher.SETTLE * 0.7) == []
    assert watcher.wait(watcher.SETTLE * 0.7) == [GAP]


def test_a_run_does_not_settle_while_spans_await_their_audit(watch):
    watcher, (_, spans, cure) = watch(), gap_with_cure()
    watcher.send(spans)
    watcher.auditor.stop()
    watcher.append(cure)
    assert watcher.settle() == []


def test_a_service_may_settle_sooner(watch):
    watcher = watch("[services.quick]\nsettle = 0")
    assert watcher.send(build_run("refused_and_hidden")[0]) == []
    assert watcher.send(build_run("refused_and_hidden")[0], "quick") == [GAP]


def test_imported_history_sends_nothing(watch):
    watcher = watch()
    spans = build_run("refused_and_hidden")[0] + build_run("spending_on_past_the_cap")[0] + LiveRun().pay(0.9)
    assert watcher.send(spans, live=False) + watcher.settle() == []
    assert watcher.store.alerts.count() == 0


def test_a_reaudit_under_a_tighter_cap_sends_nothing(watch):
    watcher = watch()
    watcher.send(build_run("refused_then_replaced")[0])
    tighter = watcher.settings.model_copy(update={"cap": {"tokens": 1}})
    watcher.auditor.reaudit(settings=tighter)
    assert watcher.settle() == []


def test_spend_warns_then_alerts_while_the_run_goes_on(watch):
    watcher, run = watch(), LiveRun()
    assert watcher.send(run.pay(0.79)) == []
    assert watcher.send(run.pay(0.01)) == [("firing", "cap_warning")]
    assert watcher.send(run.pay(0.2)) == []  # equal is within
    assert watcher.send(run.pay(0.01)) == [("firing", "cap_exceeded"), ("resolved", "cap_warning")]
    assert watcher.send(run.pay(0.5)) + watcher.send(run.finish()) + watcher.settle() == []
    assert "80% of its cap: $0.80 of $1.00" in watcher.hook.alerts[0]["summary"]
    assert watcher.hook.alerts[1]["verdict"] == "running"


def test_a_warning_resolves_when_the_run_ends_under_its_cap(watch):
    watcher, run = watch(), LiveRun()
    assert watcher.send(run.pay(0.9)) == [("firing", "cap_warning")]
    assert watcher.send(run.finish()) + watcher.settle() == [("resolved", "cap_warning")]


def test_no_warning_for_a_finished_run_or_for_using_every_worker_allowed(watch):
    watcher, ended, wide = watch(), LiveRun(), LiveRun()
    for _ in range(2):
        wide.worker(extra={"fanout.cap.workers": 2})
    assert watcher.send(ended.pay(0.9) + ended.finish() + wide.take()) + watcher.settle() == []


def test_a_finished_run_with_a_broken_cap_fires_at_once(watch):
    assert watch().send(build_run("spending_on_past_the_cap")[0]) == [("firing", "cap_exceeded", "work_after_cap")]


def test_a_gap_and_a_broken_cap_that_arrive_together_are_one_alert(watch):
    watcher, (run, spans, cure) = watch(), gap_with_cure()
    assert watcher.send(spans + run.pay(60.0)) == []
    assert watcher.settle() == [("firing", "hidden_refusal", "cap_exceeded")]
    assert watcher.send(cure) + watcher.settle() == [("resolved", "hidden_refusal", "cap_exceeded")]
    assert "cap" in watcher.hook.alerts[1]["summary"]


def test_a_broken_cap_does_not_wait_for_ever_on_a_run_that_never_settles(watch):
    watcher, (run, spans, _) = watch(), gap_with_cure()
    news = watcher.send(spans + run.pay(60.0))
    for _ in range(3):
        news += watcher.wait(watcher.SETTLE * 0.7) + watcher.send(run.pay(1.0))
    assert [(status, rule) for status, rule, *_ in news] == [("firing", "cap_exceeded")]


def test_a_stalled_run_alerts_until_its_lead_arrives(watch):
    watcher, run = watch(), LiveRun()
    spans = run.pay(0.9)
    assert watcher.send(spans) == [("firing", "cap_warning")]
    assert watcher.stall(run.run_id) == [("firing", "incomplete"), ("resolved", "cap_warning")]
    assert watcher.send(spans) + watcher.send(run.pay(0.01)) + watcher.settle() == []
    assert watcher.send(run.finish()) + watcher.settle() == [("resolved", "incomplete")]


@on_each_engine
def test_an_alert_does_not_repeat_under_the_runs_new_id(watch):
    watcher, run = watch(), LiveRun()
    assert watcher.send(run.pay(2.0)) == [("firing", "cap_exceeded")]
    run.lead["fanout.run.id"] = "nightly/7"
    assert watcher.send(run.finish()) + watcher.settle() == []
    assert watcher.store.alerts.count(run_id="nightly/7") == 1


def test_a_warning_written_while_its_run_is_renamed_still_resolves(watch):
    watcher, run = watch(), LiveRun()
    watcher.send(run.pay(0.9))
    (fired,) = watcher.store.alerts.recent()
    run.lead["fanout.run.id"] = "nightly/7"
    watcher.append(run.finish())
    watcher.auditor.catch_up()
    watcher.store.outbox.record([fired.alert], [])
    assert watcher.wait(0) + watcher.settle() == [("resolved", "cap_warning")]
    assert watcher.store.alerts.count(run_id="nightly/7") == 1


def test_a_run_that_cannot_be_decided_silences_no_other(watch, monkeypatch, caplog):
    watcher, bad, good, facts_of = watch(), LiveRun(), LiveRun(), alerter.facts_of
    monkeypatch.setattr(alerter, "facts_of", lambda run, at: 1 / 0 if run.run_id == bad.run_id else facts_of(run, at))
    assert watcher.send(bad.pay(2.0) + good.pay(2.0)) == [("firing", "cap_exceeded")]
    assert bad.run_id in caplog.text


def test_unpriced_calls_under_a_dollar_cap_say_that_it_is_blind(watch):
    watcher = watch()
    assert watcher.send(LiveRun(cap={"fanout.cap.tokens": 10**6}).pay(None, "home-made")) == []
    assert watcher.send(LiveRun().pay(None, "home-made")) == [("firing", "cap_unchecked")]
    assert "home-made" in watcher.hook.alerts[0]["summary"]


@on_each_engine
def test_a_silent_service_alerts_if_asked_and_resolves_when_it_sends(watch):
    watcher = watch('[services.nightly]\nsilence = "1h"')
    watcher.send(build_run()[0], "nightly")
    watcher.send(build_run()[0], "unwatched")
    assert watcher.wait(3000) == []
    watcher.restart()
    assert watcher.wait(3000) == []
    assert watcher.wait(3000) == [("firing", "service_silent")]
    watcher.restart()
    assert watcher.wait(9000) == []
    assert watcher.send(build_run()[0], "nightly") + watcher.wait(2) == [("resolved", "service_silent")]
    assert watcher.wait(3700) == [("firing", "service_silent")]
    assert len({alert["id"] for alert in watcher.hook.alerts}) == 2


@on_each_engine
def test_a_false_alarm_resolves_and_a_confirmation_does_not(watch):
    watcher, (run, spans, _) = watch(), gap_with_cure()
    assert watcher.send(spans) + watcher.settle() == [GAP]
    watcher.store.reviews.save(run.run_id, ReviewStatus.CONFIRMED)
    assert watcher.wait(2) == []
    watcher.store.reviews.save(run.run_id, ReviewStatus.FALSE_ALARM, "a private note")
    assert watcher.wait(2) == [("resolved", "hidden_refusal")]
    assert watcher.send(run.pay(0.01)) + watcher.settle() == []
    assert b"private" not in watcher.hook.posts[1].body


def test_no_content_leaves(watch):
    watcher, run = watch(), LiveRun()
    content = {"fanout.gate.reason": "PRIVATE", "gen_ai.input.messages": "PRIVATE", "gen_ai.output.messages": "PRIVATE"}
    run.worker(gate="refuse", merged=False, contract={"objective": "PRIVATE"})
    run.worker(gate=None, merged=False, failed=True, contract={"objective": "PRIVATE"})
    spans = run.pay(2.0) + run.finish()
    for span in spans:
        tag(span, content)
        span.status.message = "PRIVATE"
    assert len(watcher.send(spans) + watcher.settle()) == 1
    assert b"PRIVATE" not in watcher.hook.posts[0].body


def test_routes_choose_and_each_destination_hears_once(watch, new_hook):
    pager, finance, tools = new_hook(), new_hook(), new_hook()
    watcher = watch(f"""
        [alerts]
        destinations = {{pager.url = "{pager.url}", finance.url = "{finance.url}", tools.url = "{tools.url}"}}
        routes = [
            {{to = "pager", service = "prod-*", severity = "critical"}},
            {{to = "pager", service = "prod-a", rule = "hidden_refusal"}},
            {{to = "pager", environment = "nowhere"}},
            {{to = "pager", task = "nothing"}},
            {{to = "finance", rule = "work_after_cap"}},
            {{to = "tools", rule = ["tool_outside_contract"]}},
        ]
    """)
    run = LiveRun()
    watcher.send(build_run("refused_and_hidden")[0], "prod-a")
    watcher.send(build_run("refused_and_hidden")[0], "staging")
    watcher.send(build_run("tool_off_the_allowlist")[0], "prod-a")
    watcher.send(run.pay(2.0), "prod-a")
    assert finance.alerts == []
    watcher.send(run.pay(0.1), "prod-a")
    watcher.settle()
    assert [(alert["service"], alert["rules"]) for alert in pager.alerts] == [("prod-a", ["hidden_refusal"])]
    assert [alert["rules"] for alert in finance.alerts] == [["cap_exceeded", "work_after_cap"]]
    assert [alert["rules"] for alert in tools.alerts] == [["tool_outside_contract"]]
    assert [alert["rules"][0] for alert in watcher.hook.alerts] == ["cap_exceeded", "hidden_refusal", "hidden_refusal"]


def test_a_route_by_task_hears_of_a_live_alert_once_the_lead_names_the_task(watch, new_hook):
    team, run = new_hook(), LiveRun()
    watcher = watch(f'[alerts]\ndestinations.team.url = "{team.url}"\nroutes = [{{to = "team", task = "review"}}]')
    assert watcher.send(run.pay(2.0)) == [("firing", "cap_exceeded")]
    run.lead["fanout.task"] = "review"
    assert watcher.send(run.finish()) + watcher.settle() == []
    assert [alert["id"] for alert in team.alerts] == [watcher.hook.alerts[0]["id"]]


def test_a_pause_for_approval_pages_nobody(watch):
    watcher, paused, open_lead = watch(), LiveRun(), LiveRun()
    paused.worker(gate="refuse", merged=False)
    paused.lead["fanout.outcome"] = "paused"
    open_lead.worker(gate=None, merged=None, failed=True)
    open_lead.spans[-1].status.message = "GraphInterrupt: approve the refund"
    open_lead.spans[-1].end_time_unix_nano += 10**9
    assert watcher.send(paused.finish() + open_lead.take()) + watcher.stall(open_lead.run_id) + watcher.settle() == []


def test_nor_does_a_lead_that_waits_for_approval_with_its_span_open(watch):
    watcher, run = watch(), LiveRun()
    spans = run.pay(0.1)
    run.span(run.root, "execute_tool refund", 2, 3, {"gen_ai.operation.name": "execute_tool"}, failed=True)
    run.spans[-1].status.message = "ApprovalRequired"
    assert watcher.send(spans + run.take()) + watcher.stall(run.run_id) + watcher.settle() == []


def test_a_mute_holds_back_what_it_matches_until_it_ends(watch):
    watcher = watch("settle = 0")
    alerts, hour = watcher.store.alerts, 3600 * 10**9
    alerts.add_mute(time.time_ns() + hour, service="noisy", rule="hidden_refusal")
    _, spans, cure = gap_with_cure()
    assert watcher.send(spans, "noisy") == []
    assert watcher.send(build_run("refused_and_hidden")[0], "other") == [GAP]
    assert watcher.send(LiveRun().pay(2.0), "noisy") == [("firing", "cap_exceeded")]
    assert watcher.wait(3601) + watcher.send(cure, "noisy") == []  # nobody was told, so there is nothing to resolve
    assert watcher.send(build_run("refused_and_hidden")[0], "noisy") == [GAP]

    everything = alerts.add_mute(time.time_ns() + hour)
    assert watcher.send(LiveRun().pay(2.0)) == []
    alerts.lift_mute(everything.id, time.time_ns())
    assert alerts.mutes(time.time_ns()) == []
    assert watcher.send(LiveRun().pay(2.0)) == [("firing", "cap_exceeded")]
    assert [fired.deliveries[0].state for fired in alerts.recent()].count("muted") == 2


@on_each_engine
def test_a_mute_never_holds_back_the_resolution_of_what_was_sent(watch):
    watcher, (_, spans, cure) = watch("settle = 0"), gap_with_cure()
    assert watcher.send(spans) == [GAP]
    watcher.store.alerts.add_mute(time.time_ns() + 10**13)
    assert watcher.send(cure) == [("resolved", "hidden_refusal")]
