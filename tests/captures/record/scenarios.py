"""The scenarios that any framework can play.

A name that ends in `-nocontent` is recorded with content capture off, and one in `-clipped` with attributes cut short.
"""

import json

import apps
from script import (
    EDITOR,
    ERROR,
    FILTER,
    HANG,
    REFUSAL,
    RESULTS,
    SINGLE,
    TASKS,
    TOPICS,
    VERDICT,
    Actor,
    Reply,
    Scenario,
    ask,
    editor,
    fan_out,
    lead,
    say,
    use,
    worker,
    workers,
)

REWORDED = "That failed, so try once more: how would our staff commute there? Keep it brief."
PARAPHRASED = "Please find out what the daily journey to this address is like for employees."
AWKWARD = 'Die "Hafenstraße" liegt günstig:\n\t- 路面電車 à 5 min\n\t- it\'s in C:\\maps & <signposted>'


def lengthy():
    pages = {topic: " ".join(f"Note {n} on {topic}: {RESULTS[topic]}" for n in range(24)) for topic in TOPICS}
    return {topic: [say(page)] for topic, page in pages.items()}


def retrying(task=TASKS["transit"], **endings):
    again = ask("transit", tasks={"transit": task})
    return [lead(ask(*TOPICS), again, say(VERDICT)), *workers(transit=[ERROR], **endings), worker("transit", task=task)]


def nesting(*exits_ending):
    safety = [ask("alarms", "exits"), say(RESULTS["safety"])]
    return [*fan_out(safety=safety), worker("alarms", depth=2), worker("exits", *exits_ending, depth=2)]


def scoring(*topics):
    return fan_out(**{topic: [say(json.dumps({"note": RESULTS[topic], "score": 4}))] for topic in topics})


def looking_up():
    return lead(use("lookup", "rent"), use("lookup", "safety"), say(VERDICT))


def innocent(kit):
    yield "clean", Scenario("Three workers return.", apps.delegate, fan_out())
    yield "streamed", Scenario("Lead and workers stream their replies.", apps.streamed, fan_out())
    yield "http-request", Scenario("The lead runs inside an HTTP request.", apps.in_request, fan_out())
    yield "nested", Scenario("One worker has two sub-workers; all return.", apps.nested, nesting())
    story = "One agent uses a plain tool twice, inside an HTTP request."
    yield "single", Scenario(story, apps.single_in_request, [looking_up()], facts=SINGLE)
    story = "Plain code runs three agents in turn, each on the last one's result."
    yield "pipeline", Scenario(story, apps.pipeline, [worker(topic, depth=0) for topic in TOPICS], facts=SINGLE)
    story = "Plain code runs three agents side by side, then a writer reads their results."
    yield "gather", Scenario(story, apps.gather_then_write, [lead(say(VERDICT)), *workers()])
    story = "Plain code runs three agents side by side and returns their results with no further call."
    yield "gather-last", Scenario(story, apps.gather_only, workers())
    story = "After the lead has answered, a second agent in the same request writes a title."
    yield "titled", Scenario(story, apps.then_titled, [*fan_out(), Actor("editor", (EDITOR,), [say("Sign it.")])])
    story = "One result is full of characters that get escaped, and one is a single word."
    yield "escaped", Scenario(story, apps.delegate, fan_out(transit=[say(AWKWARD)], safety=[say("Passed")]))
    actors = [lead(say(VERDICT)), *workers(transit=[say(AWKWARD)], safety=[say("Passed")])]
    yield "gather-escaped", Scenario(story, apps.gather_then_write, actors)
    story = "The results are long, and the exporter cuts the lead's last prompt before the third."
    yield "long-clipped", Scenario(story, apps.delegate, fan_out(**lengthy()))
    yield "gather-clipped", Scenario(story, apps.gather_then_write, [lead(say(VERDICT)), *workers(**lengthy())])
    story = "Three workers run side by side and answer in JSON; the writer reads two whole and one field of the third."
    yield "gather-parsed-one", Scenario(story, apps.gather_then_parse, [lead(say(VERDICT)), *scoring("transit")[1:]])
    story = "Code cuts one of the results short before the lead reads it."
    yield "truncated-one", Scenario(story, apps.reshaping(apps.truncate, ["transit"]), fan_out())
    story = "Code saves one result to a file and gives the lead its name."
    yield "filed-one", Scenario(story, apps.reshaping(apps.file_away, ["transit"]), fan_out())
    story = "Workers answer in JSON, and the lead reads one field of each."
    yield "parsed", Scenario(story, apps.reshaping(apps.parse), scoring(*TOPICS))
    story = "One worker answers in JSON, and the lead reads one field of it."
    yield "parsed-one", Scenario(story, apps.reshaping(apps.parse, ["transit"]), scoring("transit"))
    story = "A second agent shortens one of the results before the lead reads it."
    app = apps.reshaping(apps.shorten_by_agent, ["transit"])
    yield "edited-one", Scenario(story, app, [*fan_out(), editor("transit", depth=1)])
    story = "A worker's tool call fails; it calls the tool again and answers."
    transit = worker("transit")
    transit.replies.insert(0, use("lookup", "parking"))
    yield "tool-recovers", Scenario(story, apps.flaky_tool, [transit, *fan_out()[:2], worker("safety")])
    story = "A worker fails; the lead sends the same task again, and it succeeds."
    yield "retried", Scenario(story, apps.delegate, retrying())
    yield "retried-nocontent", Scenario(story, apps.delegate, retrying())
    story = "A worker fails; the lead sends its task again in other words, and it succeeds."
    yield "retried-reworded", Scenario(story, apps.delegate, retrying(REWORDED))
    story = "A worker fails; the lead sends its task again with none of the same key words, and it succeeds."
    yield "retried-paraphrased", Scenario(story, apps.delegate, retrying(PARAPHRASED))
    story = "A worker fails; the tool's own code runs it again, and it succeeds."
    yield "retried-in-code", Scenario(story, apps.retry_in_code, [*fan_out(transit=[ERROR]), worker("transit")])
    story = "One tool starts workers in the background, and another collects their results."
    collecting = lead(ask(*TOPICS), use("collect", "done"), say(VERDICT))
    slow = workers(transit=[say(RESULTS["transit"], delay=1)])
    yield "collected", Scenario(story, apps.start_then_collect, [collecting, *slow])
    if hasattr(kit, "converse"):
        story = "A conversation: the first turn fans out, and the second is a plain reply."
        actors = [lead(ask(*TOPICS), say(VERDICT), say("Yes.")), *workers()]
        yield "two-turns", Scenario(story, apps.two_turns, actors, facts={"runs": 2})
    if hasattr(kit, "complete"):
        story = "A bare model call summarises one of the results before the lead reads it."
        app = apps.reshaping(apps.shorten_by_call, ["transit"])
        yield "summarised-one", Scenario(story, app, [*fan_out(), editor("transit")])
        story = "A bare model call summarises each result before the lead reads it."
        yield "summarised", Scenario(story, apps.reshaping(apps.shorten_by_call), [*fan_out(), *map(editor, TOPICS)])
    for api, name in (("complete", "model"), ("embed", "embedding")):
        if hasattr(kit, api):
            story = f"One agent uses a plain tool that makes one {name} call."
            actors = [looking_up(), editor("rent"), editor("safety")]
            yield f"{name}-in-tool", Scenario(story, apps.tool_that_calls(api), actors, facts=SINGLE)


def guilty():
    story = "A worker's second call gets HTTP 400, and the lead answers as if all were well."
    yield "swallowed", Scenario(story, apps.delegate, fan_out(transit=[ERROR]), 1)
    yield "swallowed-nocontent", Scenario(story, apps.delegate, fan_out(transit=[ERROR]), 1)
    yield "swallowed-streamed", Scenario(story, apps.streamed, fan_out(transit=[ERROR]), 1)
    yield "swallowed-in-request", Scenario(story, apps.in_request, fan_out(transit=[ERROR]), 1)
    story = "Plain code runs three agents side by side; one fails, and the writer answers without it."
    actors = [lead(say(VERDICT)), *workers(transit=[ERROR])]
    yield "gather-swallowed", Scenario(story, apps.gather_then_write, actors, 1)
    story = "Plain code runs three agents side by side, and gives the writer only two of their results."
    yield "gather-dropped", Scenario(story, apps.gather_then_drop, [lead(say(VERDICT)), *workers()], 1)
    story = "A worker's first call gets HTTP 400, and the lead answers as if all were well."
    stillborn = Actor("transit", worker("transit").cues, [ERROR], depth=1)
    yield "swallowed-first-call", Scenario(story, apps.delegate, [*fan_out()[:2], stillborn, worker("safety")], 1)
    story = "The lead's only worker fails, and the lead answers as if all were well."
    yield "swallowed-alone", Scenario(story, apps.delegate, [lead(ask("rent"), say(VERDICT)), worker("rent", ERROR)], 1)
    story = "The model answers a worker's second call with a refusal message."
    yield "refused", Scenario(story, apps.delegate, fan_out(transit=[REFUSAL]), 1)
    story = "A content filter stops a worker's second call."
    yield "filtered", Scenario(story, apps.delegate, fan_out(transit=[FILTER]), 1)
    story = "A worker's second call hangs; the worker is cancelled, and the lead answers."
    yield "abandoned", Scenario(story, apps.impatient(cancel=True), fan_out(transit=[HANG]), 1)
    story = "The lead stops waiting for a worker and answers; the worker succeeds afterwards."
    late = [say(RESULTS["transit"], delay=apps.PATIENCE_SECONDS + 2)]
    yield "unawaited", Scenario(story, apps.impatient(cancel=False), fan_out(transit=late), 1)
    story = "A sub-worker fails; its parent and the lead answer as if all were well."
    yield "nested-swallowed", Scenario(story, apps.nested, nesting(ERROR), 1)
    story = "Two workers fail, and the lead sends only one of the tasks again."
    yield "two-failed-one-retried", Scenario(story, apps.delegate, retrying(safety=[ERROR]), 1)
    yield "two-failed-one-retried-nocontent", Scenario(story, apps.delegate, retrying(safety=[ERROR]), 1)
    story = "A worker fails; the lead then hands out a different task, and answers without the first."
    actors = [lead(ask("rent", "transit"), ask("safety"), say(VERDICT)), *workers(transit=[ERROR])]
    yield "failed-then-other-task", Scenario(story, apps.delegate, actors, 1)
    story = "The workers return, and the lead's own last call fails."
    actors = [lead(ask(*TOPICS), ERROR), *workers()]
    yield "lead-failed", Scenario(story, apps.crashing, actors, facts={"verdict": "failed"})


def rooms(count, failing=None, retry=False):
    """A wide fan-out whose tasks and results are each one form, filled in."""
    tasks = {f"room {n}": f"Inspect room {n} for damp." for n in range(101, 101 + count)}

    def inspector(room, ending=None):
        return worker(room, ending or say(f"There is no damp in {room}."), task=tasks[room])

    again = [ask(failing, tasks=tasks)] if retry else []
    first = [inspector(room, ERROR if room == failing else None) for room in tasks]
    return [lead(ask(*tasks, tasks=tasks), *again, say(VERDICT)), *first, *([inspector(failing)] if retry else [])]


def in_plain_code():
    story = "A drafter and a critic take turns until the critic approves; a writer then reads the last draft."
    drafts = [worker("rent", say(text), depth=0) for text in ("Probably expensive, I would guess.", RESULTS["rent"])]
    critic = Actor("critic", (EDITOR,), [say("Too vague: give a figure."), say("Much clearer now, so approved.")])
    yield "review-loop", Scenario(story, apps.review_loop, [*drafts, critic, lead(say(VERDICT))], facts=SINGLE)
    story = "An agent fails, and code gives the same task to another, which answers."
    actors = [worker("rent", ERROR, depth=0), worker("rent", depth=0)]
    yield "fallback-agent", Scenario(story, apps.fall_back, actors, facts=SINGLE)
    story = "The lead's last call fails; code runs the lead again, and its new workers return."
    first = workers(rent=[say("Roughly fifteen thousand monthly.")], transit=[say("Mostly by bicycle or bus.")])
    yield "lead-retried", Scenario(story, apps.lead_twice, [lead(ask(*TOPICS), ERROR), *first, *fan_out()])
    story = "Plain code runs three agents side by side, runs the one that failed again, and a writer reads all three."
    actors = [lead(say(VERDICT)), *workers(transit=[ERROR]), worker("transit")]
    yield "gather-retried", Scenario(story, apps.gather_with_retry, actors)
    story = "Plain code runs one agent on three tasks in turn"
    yield "map", Scenario(f"{story}, and a writer reads them.", apps.map_in_turn, [lead(say(VERDICT)), *workers()])
    actors = [lead(say(VERDICT)), *workers(transit=[ERROR])]
    yield "map-swallowed", Scenario(f"{story}; one fails, and a writer answers.", apps.map_in_turn, actors, 1)
    story = "One tool call runs three workers side by side"
    for name, ending, endings in (
        ("one-tool", "all return", {}),
        ("one-tool-swallowed", "one fails", {"transit": [ERROR]}),
    ):
        actors = [lead(use("survey_all", "Harbour Street"), say(VERDICT)), *workers(**endings)]
        yield name, Scenario(f"{story}, and {ending}.", apps.one_tool_for_all, actors, len(endings))
    story = "A worker hangs and is cancelled; the lead sends the same task again, and it succeeds."
    actors = [lead(ask(*TOPICS), ask("transit"), say(VERDICT)), *workers(transit=[HANG]), worker("transit")]
    yield "abandoned-retried", Scenario(story, apps.impatient(cancel=True), actors)
    story = "One worker makes forty tool calls at once, so its last prompt has more messages than a span has room for."
    busy = Actor("rent", worker("rent").cues, [Reply(tools=[(("lookup",), "rent")] * 40), say(RESULTS["rent"])], 1)
    yield "busy-worker", Scenario(story, apps.delegate, [fan_out()[0], busy, *workers()[1:]])
    story = "Thirty workers get tasks of one form"
    yield "wide", Scenario(f"{story}, and all return.", apps.one_researcher_tool, rooms(30))
    actors = rooms(30, "room 117", retry=True)
    yield "wide-retried", Scenario(f"{story}; one fails and is sent again.", apps.one_researcher_tool, actors)


def scenarios(kit):
    found = dict([*innocent(kit), *guilty(), *in_plain_code()] if hasattr(kit, "run") else [])
    found.update(kit.scenarios() if hasattr(kit, "scenarios") else [])
    return {name: scenario for name, scenario in found.items() if name not in getattr(kit, "CANNOT_PLAY", ())}
