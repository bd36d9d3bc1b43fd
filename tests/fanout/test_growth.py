"""Large runs get the right audit, for work in proportion to their spans. Work is counted in lines run, not timed."""

import sys

import pytest

from tests.fanout.scenes import Scene, default_judge, said

SHAPES = {}


def shape(build):
    """`build(scene, size)` returns what the audit must say, and how many slices are missing."""
    SHAPES[build.__name__] = build
    return build


def word(number):
    return "item" + "".join(chr(97 + int(digit)) for digit in str(number))


def talking_lead(scene, end, reads=None):
    lead = scene.agent("lead", 0, end + 10)
    lead.call(0)
    lead.call(end, reads=reads)
    return lead


def dispatch(lead, start, task=None, **more):
    lead.tool("ask", start, start + 1, task=task).busy("helper", start, start + 1, task=task, **more)


@shape
def tagged_and_planned(scene, size):
    names = [f"w{n}" for n in range(size)]
    lead = scene.lead(plan=names, disclosed=names, cap_tokens=10**9, limit_concurrency=size)
    for name in names:
        lead.good(name, covered=[], disclosed=["more"]).call(10)
    return "partial", 0


@shape
def bad_tags(scene, size):
    lead = scene.lead()
    for n in range(size):
        lead.good(f"w{n}", depth="deep")
    return "verified bad_tag", 0


@shape
def plan_that_grows(scene, size):
    lead = scene.lead()
    for n in range(size):
        lead.span("planning", 1, 2, plan=[f"w{n}"])
        lead.busy(f"a{n}", 10, 20)
        lead.gate(f"a{n}", "pass")
    return "unverified", 0


@shape
def unnamed_voters(scene, size):
    lead = scene.lead()
    lead.worker("w", merged=True)
    for _ in range(size):
        lead.gate("w", "pass")
    return "verified", 0


@shape
def attempts_at_one_slice(scene, size):
    lead = scene.lead()
    for n in range(size):
        lead.good(f"w{n}", contract_id="same")
    return "verified", 0


@shape
def workers_in_a_chain_of_ids(scene, size):
    scene.lead(run_id="r", on_error="fail")
    for n in range(size):
        scene.good(f"w{n}", 10 + n / size, run_id="r", worker_parent_id=f"w{n - 1}", gate_answer=None, error="down")
    return "hidden_gap hidden_failure policy_ignored", 1


@shape
def agents_in_agents(scene, size):
    above = talking_lead(scene, 50)
    for _ in range(size):
        above = above.tool("ask", 2, 40).agent("helper", 2, 40)
        above.call(40, 40)
    return "unverified", 0


@shape
def workers_all_along_a_deep_chain(scene, size):
    above = talking_lead(scene, 50)
    for _ in range(size):
        above = above.span("step", 2, 40, cost_usd=1)
        dispatch(above, 2)
    return "unverified", 0


@shape
def costs_in_a_chain(scene, size):
    above = scene.lead()
    for _ in range(size):
        above = above.span("step", 2, 40, cost_usd=1)
    return "single", 0


@shape
def calls_in_calls(scene, size):
    above = scene.lead()
    for _ in range(size):
        above = above.call(2)
    return "single", 0


@shape
def half_fail_side_by_side(scene, size):
    lead = talking_lead(scene, 50)
    for n in range(size):
        dispatch(lead, 2, error="down" if n % 2 else None)
    return "hidden_gap hidden_failure", size // 2


@shape
def all_fail_and_are_retried(scene, size):
    lead = talking_lead(scene, 50)
    for _ in range(size):
        dispatch(lead, 2, error="down")
        dispatch(lead, 4)
    return "unverified", 0


@shape
def one_task_fails_again_and_again(scene, size):
    lead = talking_lead(scene, size + 5)
    for n in range(size):
        dispatch(lead, 2 + n, "Count the invoices", error="down" if n < size - 1 else None)
    return "unverified", 0


@shape
def half_fail_in_turn_and_are_reworded_at_the_end(scene, size):
    lead = talking_lead(scene, 2 * size + 5)
    for n in range(size):
        dispatch(lead, 2 + n, f"Review {word(n)}", error="down" if n % 2 else None)
        if n % 2:
            dispatch(lead, 2 * size + 2 - n, f"Have another look at {word(n)}")
    return "unverified", 0


@shape
def agents_fail_in_turn(scene, size):
    job = scene.span("job", 0, size + 5)
    for n in range(size):
        job.busy("helper", n, n + 1, error="down")
    job.busy("fallback", size, size + 1)
    return "single", 0


@shape
def half_the_results_are_read(scene, size):
    results = [
        f"{word(n)} has {word(n)}x faults, all of them in the module that we were asked about" for n in range(size)
    ]
    lead = talking_lead(scene, 50, reads="\n".join(results[::2]))
    batch = lead.tool("ask_all", 2, 4, says="Done. " * size)
    for n, result in enumerate(results):
        batch.busy("helper", 2, 3, task=f"Review part {n}", says=result)
    return "hidden_gap unread_worker", size // 2


@shape
def workers_vanish(scene, size):
    lead = talking_lead(scene, 50)
    for _ in range(size):
        lead.span("step", 2, 6, error="down")
        worker = lead.span("worker", 3, 5)
        worker.call(3, error="down")
        worker.lost()
    return "hidden_gap hidden_failure", size


@shape
def background_workers_wake_the_lead(scene, size):
    session = {"gen_ai.conversation.id": "chat"}
    lead = scene.agent("lead", 0, 3, session)
    lead.call(0)
    for n in range(size):
        lead.tool("ask", 1, 1.1).call(2, 10 + 3 * n)
        scene.agent("lead", 10 + 3 * n, 11 + 3 * n, session).call(10 + 3 * n)
    return "unverified", 0


def lines_run(spans):
    lines = 0

    def count(frame, event, argument):
        nonlocal lines
        lines += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        [run] = default_judge().audit(spans, None).runs
    finally:
        sys.settrace(before)
    return run, lines


@pytest.mark.parametrize("name", SHAPES)
def test_three_times_the_spans_take_about_three_times_the_work(name):
    work = []
    for size in (200, 600):
        scene = Scene()
        expected = SHAPES[name](scene, size)
        run, lines = lines_run(scene.frame())
        assert (said(run), run.missing_slices) == expected
        work.append(lines)
    assert work[1] < 3.5 * work[0]


@pytest.mark.parametrize("name", ["agents_in_agents", "workers_in_a_chain_of_ids"])
def test_depth_has_no_limit(scene, name):
    verdict, _ = SHAPES[name](scene, 3000)
    run = scene.run()
    assert (said(run), run.workers[-1].depth) == (verdict, 3000)
