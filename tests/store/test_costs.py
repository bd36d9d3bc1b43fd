"""The cost audit and the overview, against sums made run by run in fractions."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest

from fanwatch.auditor import Auditor
from fanwatch.demo import jobs
from fanwatch.demo.history import DAY_NS, HOUR_NS, Samples
from fanwatch.demo.live import LiveRuns
from fanwatch.demo.recording import decoded
from fanwatch.settings import Settings
from ingest.prices import Prices, PriceSettings
from store import open_store
from store.reviews import ReviewStatus
from store.scope import Scope
from tests.store.databases import ENGINES

NOW_NS = int(datetime(2027, 1, 5, 12, tzinfo=UTC).timestamp()) * 10**9
RATE = Decimal("77.7")
SCOPES = [
    Scope(),
    Scope(NOW_NS - 3 * DAY_NS, NOW_NS - HOUR_NS),
    Scope(environment="staging"),
    Scope(service=jobs.CONTRACTS.service),
    Scope(task=jobs.REVIEW.task, since_ns=NOW_NS - 7 * DAY_NS),
    Scope(service="' OR 1 = 1 --"),
]


@pytest.fixture(scope="module", params=ENGINES)
def store(request, databases, tmp_path_factory):
    samples = Samples(3, Prices(PriceSettings()))
    history = list(samples.history(NOW_NS))
    for run in history[::9]:
        run.spans[0].attributes["fanout.review.minutes"] = 2.5
    with databases.location(request.param, tmp_path_factory.mktemp("costs")) as location, open_store(location) as store:
        store.spans.append(decoded(history), live=False)
        store.spans.append(LiveRuns(samples, NOW_NS).due(NOW_NS))
        Auditor(store, Settings()).catch_up()
        yield store


@pytest.fixture(scope="module")
def runs(store):
    return [
        store.runs.get(run_id) for run_id in store.engine.query("SELECT run_id FROM runs ORDER BY run_id")["run_id"]
    ]


@pytest.fixture(scope="module")
def reviewed(store, runs):
    random = Random(1)
    minutes = {run.run_id: Decimal(random.randrange(400)) / 4 for run in runs[::7]}
    for run_id, spent in minutes.items():
        store.reviews.save(run_id, random.choice(list(ReviewStatus)), minutes=spent)
    return minutes


def within(runs, scope):
    return [
        run
        for run in runs
        if (scope.since_ns or 0) <= run.start_ns < (scope.until_ns or 2**63)
        and all(getattr(scope, name) in (None, getattr(run, name)) for name in ("service", "environment", "task"))
    ]


def fanouts_of(runs):
    return [run for run in runs if run.workers or run.slices]


def grouped(items, key):
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def assert_share(figure, amount, count, error=Fraction(1, 10**12)):
    assert figure is None if not count else abs(Fraction(figure) - Fraction(amount) / count) <= error


def assert_cost(cost, runs, reviewed):
    fanouts, verdicts = fanouts_of(runs), Counter(run.verdict for run in runs)
    assert (cost.runs, cost.fanout_runs) == (len(runs), len(fanouts))
    assert (cost.verified_runs, cost.hidden_gap_runs) == (verdicts["verified"], verdicts["hidden_gap"])
    assert cost.gated_runs == sum(any(worker.gate_answer for worker in run.workers) for run in runs)
    assert cost.unpriced_calls == sum(run.spend.unpriced_calls for run in runs)
    minutes = sum(run.review_minutes + reviewed.get(run.run_id, 0) for run in fanouts)
    assert cost.review_minutes == minutes
    outcomes = {
        "verified_outcome": verdicts["verified"],
        "claimed_success": sum(run.claimed_success for run in fanouts),
        "verified_slice": sum(piece.verified and piece.counts for run in runs for piece in run.slices),
        "no_gap_run": verdicts["verified"] + verdicts["unverified"],
    }
    for unit, review, error in (("usd", Fraction(minutes * RATE) / 60, Fraction(1, 10**12)), ("tokens", 0, 1e-6)):
        assert getattr(cost, unit) == sum(getattr(run.spend, unit) for run in runs)
        spent = Fraction(sum(getattr(run.spend, unit) for run in fanouts)) + review
        for outcome, count in outcomes.items():
            assert_share(getattr(cost, f"{unit}_per_{outcome}"), spent, count, error)
        lost = grouped((worker for run in runs for worker in run.workers if worker.waste), lambda worker: worker.waste)
        waste = {cause: sum(getattr(worker.spend, unit) for worker in workers) for cause, workers in lost.items()}
        assert getattr(cost, f"waste_{unit}") == sum(waste.values())
        for cause in ("refused", "unread", "dropped", "failed"):
            assert getattr(cost, f"{cause}_{unit}") == waste.get(cause, 0)
        assert getattr(cost, f"after_cap_{unit}") == sum(getattr(run.after_cap, unit) for run in runs if run.after_cap)


KEYS = {
    "task": lambda run: run.task,
    "service": lambda run: run.service,
    "day": lambda run: datetime.fromtimestamp(run.start_ns // 10**9, UTC).strftime("%Y-%m-%d"),
}


@pytest.mark.parametrize("by", KEYS)
@pytest.mark.parametrize("scope", SCOPES)
def test_groups_and_total(store, runs, reviewed, scope, by):
    audit, expected = store.costs.audit(scope, by, RATE), grouped(within(runs, scope), KEYS[by])
    assert sorted(group.key for group in audit.groups) == sorted(expected)
    for group in audit.groups:
        assert_cost(group, expected[group.key], reviewed)
    assert_cost(audit.total, within(runs, scope), reviewed)


@pytest.mark.parametrize("scope", SCOPES)
def test_models_add_up_to_the_total(store, runs, reviewed, scope):
    audit = store.costs.audit(scope, "model", RATE)
    assert_cost(audit.total, within(runs, scope), reviewed)
    for name in ("usd", "tokens", "fanout_usd", "waste_usd", "waste_tokens", "unpriced_calls"):
        assert sum(getattr(group, name) for group in audit.groups) == getattr(audit.total, name)
    assert float(sum(group.review_minutes for group in audit.groups)) == pytest.approx(
        float(audit.total.review_minutes)
    )
    for group in audit.groups:
        users = [run for run in within(runs, scope) if group.key in run.models]
        assert (group.runs, group.usd) == (len(users), sum(run.models[group.key].usd for run in users))
        spent = sum(run.models[group.key].usd for run in fanouts_of(users)) + group.review_usd
        assert_share(group.usd_per_verified_outcome, spent, sum(run.verdict == "verified" for run in users))


def test_without_a_gate_the_cost_of_an_outcome_is_undefined(store):
    total = store.costs.total(Scope(service=jobs.CONTRACTS.service))
    assert (total.gated_runs, total.usd_per_verified_outcome, total.tokens_per_verified_outcome) == (0, None, None)
    assert total.usd_per_no_gap_run > 0
    assert store.costs.unpriced_models(Scope(service=jobs.CONTRACTS.service))[jobs.UNPRICED.name] > 0


@pytest.mark.parametrize(("by", "kept"), [("task", slice(2)), ("day", slice(-2, None))])
def test_a_limit_keeps_the_dearest_or_latest_and_the_whole_total(store, by, kept):
    whole, limited = store.costs.audit(Scope(), by), store.costs.audit(Scope(), by, limit=2)
    assert whole.groups == sorted(whole.groups, key=lambda group: group.key if by == "day" else -group.usd)
    assert (limited.groups, limited.total) == (whole.groups[kept], whole.total)
    assert limited.omitted_groups == len(whole.groups) - 2


@pytest.mark.parametrize("order", ["waste_usd", "waste_tokens", "refusal_rate"])
@pytest.mark.parametrize("scope", SCOPES[:3])
def test_workers_are_ranked(store, runs, scope, order):
    pairs = grouped(((run, w) for run in within(runs, scope) for w in run.workers), lambda p: (p[1].name, p[0].service))
    ranked = store.costs.workers(scope, order, limit=100)
    assert {(row.name, row.service) for row in ranked} == set(pairs)
    assert ranked == sorted(ranked, key=lambda row: -(getattr(row, order) or 0))
    for row in ranked:
        workers = [worker for _, worker in pairs[row.name, row.service]]
        states = [worker.state for worker in workers if worker.state not in ("working", "paused")]
        assert_share(row.refusal_rate, states.count("refused"), len(states))
        assert row.usd == sum(worker.spend.usd for worker in workers)
        assert row.waste_usd == sum(worker.spend.usd for worker in workers if worker.waste)


def test_fanouts_are_compared_with_single_agents(store, runs):
    expected = {}
    for task, of_task in grouped(runs, KEYS["task"]).items():
        single = [run.spend.tokens for run in of_task if run.verdict == "single"]
        fanned = [run.spend.tokens for run in fanouts_of(of_task) if run.verdict not in ("running", "incomplete")]
        if single and fanned:
            expected[task] = (sum(fanned) / len(fanned)) / (sum(single) / len(single))
    assert len(expected) > 2
    assert {row.task: row.token_multiple for row in store.costs.comparisons(Scope())} == pytest.approx(expected)


def test_figures_stand_beside_the_period_before(store, runs, reviewed):
    figures = store.overview.figures(Scope(NOW_NS - 4 * DAY_NS, NOW_NS - DAY_NS), RATE)
    assert_cost(figures.now, within(runs, Scope(NOW_NS - 4 * DAY_NS, NOW_NS - DAY_NS)), reviewed)
    assert_cost(figures.previous, within(runs, Scope(NOW_NS - 7 * DAY_NS, NOW_NS - 4 * DAY_NS)), reviewed)
    assert store.overview.figures(Scope()).previous is None


@pytest.mark.parametrize("scope", SCOPES)
def test_verdicts_over_time(store, runs, scope):
    expected = Counter((run.start_ns // DAY_NS * DAY_NS, run.verdict) for run in fanouts_of(within(runs, scope)))
    assert {(row.start_ns, row.verdict): row.runs for row in store.overview.verdicts(scope, DAY_NS)} == expected


def test_live_runs_nearest_their_cap_come_first_however_old(store, runs):
    running = [run for run in runs if run.verdict == "running"]
    shares = sorted((max(float(cap.used / cap.limit) for cap in run.caps) for run in running), reverse=True)
    live = store.overview.live(Scope(since_ns=NOW_NS), limit=2)
    assert live.total == len(running) == 3
    assert [float(run.cap.used / run.cap.limit) for run in live.items] == pytest.approx(shares[:2])


def test_gaps_await_review_newest_first(store, runs, reviewed):
    gaps = [run for run in runs if run.verdict == "hidden_gap" and run.run_id not in reviewed]
    listing = store.overview.unreviewed_gaps(Scope(), limit=4)
    assert listing.total == len(gaps) > 4
    assert [gap.run_id for gap in listing.items] == [run.run_id for run in sorted(gaps, key=lambda r: -r.start_ns)[:4]]
