"""Agent programs written once for every framework. `kit` is that framework's module in kits/."""

import asyncio
import json
from contextlib import contextmanager

from opentelemetry import trace
from script import EDITOR, LEAD, QUESTION, RESEARCHER, RESULTS, TASKS, TOPICS

NO_ANSWER = "No answer came back."
PATIENCE_SECONDS = 4
tracer = trace.get_tracer("office-app")


async def lookup(topic: str) -> str:
    """Read the survey of the building."""
    return f"The survey has two pages on {topic}."


def job():
    return tracer.start_as_current_span("nightly review")


@contextmanager
def http_request():
    attributes = {"http.request.method": "POST", "http.route": "/reviews", "http.response.status_code": 200}
    with tracer.start_as_current_span("POST /reviews", kind=trace.SpanKind.SERVER, attributes=attributes):
        with tracer.start_as_current_span("SELECT users", attributes={"db.system.name": "sqlite"}):
            pass
        yield


async def research_alone(kit, question, tools=(lookup,), **options):
    try:
        return await kit.run(kit.agent("researcher", RESEARCHER, list(tools)), question, **options)
    except Exception:
        return NO_ANSWER


def research_tool(answer):
    async def research(question: str) -> str:
        """Give one question to a researcher."""
        return await answer(question)

    return research


def dispatch_tools(kit, topics=TOPICS, tools=(lookup,)):
    """The framework's own way to offer agents as tools, where it has one."""
    if hasattr(kit, "as_tool"):
        return [kit.as_tool(kit.agent(f"{topic}_analyst", RESEARCHER, list(tools))) for topic in topics]
    return [research_tool(lambda question: research_alone(kit, question, tools))]


async def run_lead(kit, tools, **options):
    return await kit.run(kit.agent("lead", LEAD, tools), QUESTION, **options)


async def delegate(kit):
    await run_lead(kit, dispatch_tools(kit))


async def nested(kit):
    await run_lead(kit, dispatch_tools(kit, tools=[lookup, *dispatch_tools(kit, ("alarms", "exits"))]))


async def streamed(kit):
    await run_lead(kit, [research_tool(lambda question: research_alone(kit, question, stream=True))], stream=True)


async def in_request(kit):
    with http_request():
        await delegate(kit)


async def single(kit):
    await run_lead(kit, [lookup])


async def single_in_request(kit):
    with http_request():
        await single(kit)


async def two_turns(kit):
    await kit.converse(kit.agent("lead", LEAD, dispatch_tools(kit)), [QUESTION, "Thanks. Say that in one word."])


async def then_titled(kit):
    with http_request():
        await shorten_by_agent(kit, await run_lead(kit, dispatch_tools(kit)))


async def pipeline(kit):
    with job():
        notes = ""
        for topic in TOPICS:
            notes = await kit.run(kit.agent(f"{topic}_stage", RESEARCHER, [lookup]), f"{TASKS[topic]} {notes}")


async def gather(kit):
    return await asyncio.gather(*(research_alone(kit, TASKS[topic]) for topic in TOPICS))


async def gather_only(kit):
    with job():
        await gather(kit)


async def write(kit, *notes):
    await kit.run(kit.agent("writer", LEAD, []), "\n".join([QUESTION, *notes]))


async def gather_then_write(kit):
    with job():
        await write(kit, *await gather(kit))


async def gather_then_parse(kit):
    with job():
        rent, transit, safety = await gather(kit)
        await write(kit, rent, json.loads(transit)["note"], safety)


async def gather_then_drop(kit):
    with job():
        rent, _, safety = await gather(kit)
        await write(kit, rent, safety)


def reshaping(reshape, topics=TOPICS):
    """The results on `topics` pass through `reshape` on their way to the lead."""

    async def app(kit):
        async def answer(question):
            result = await research_alone(kit, question)
            return await reshape(kit, result) if question in map(TASKS.get, topics) else result

        await run_lead(kit, [research_tool(answer)])

    return app


async def truncate(kit, result):
    return result[:18] + "..."


async def parse(kit, result):
    return f"rating {json.loads(result)['score']} of 5"


async def file_away(kit, result):
    return "Saved as notes/2.md"


async def shorten_by_agent(kit, result):
    return await kit.run(kit.agent("editor", EDITOR, []), result)


async def shorten_by_call(kit, result):
    return await kit.complete(f"{EDITOR} {result}")


def tool_that_calls(api):
    async def app(kit):
        async def lookup(topic: str) -> str:
            """Read the survey of the building."""
            return str(await getattr(kit, api)(f"{EDITOR} {RESULTS[topic]}"))

        await run_lead(kit, [lookup])

    return app


async def flaky_tool(kit):
    async def lookup(topic: str) -> str:
        """Read the survey of the building."""
        if topic not in TOPICS:
            raise getattr(kit, "ToolError", LookupError)(f"The survey has no page on {topic}.")
        return f"The survey has two pages on {topic}."

    await run_lead(kit, dispatch_tools(kit, tools=[lookup]))


async def retry_in_code(kit):
    async def answer(question):
        result = await research_alone(kit, question)
        return await research_alone(kit, question) if result == NO_ANSWER else result

    await run_lead(kit, [research_tool(answer)])


def impatient(cancel):
    async def app(kit):
        tasks = []

        async def answer(question):
            tasks.append(task := asyncio.create_task(research_alone(kit, question)))
            if (await asyncio.wait([task], timeout=PATIENCE_SECONDS))[0]:
                return task.result()
            if cancel:
                task.cancel()
                await asyncio.wait([task])
            return NO_ANSWER

        await run_lead(kit, [research_tool(answer)])
        await asyncio.wait(tasks)

    return app


async def start_then_collect(kit):
    tasks = []

    async def start(question):
        tasks.append(asyncio.create_task(research_alone(kit, question)))
        return "Started."

    async def collect(reason: str) -> str:
        """Wait for the researchers."""
        return "\n".join(await asyncio.gather(*tasks))

    await run_lead(kit, [research_tool(start), collect])


async def crashing(kit):
    try:
        await delegate(kit)
    except Exception:
        return


async def review_loop(kit):
    with job():
        remarks = ""
        while "approved" not in remarks:
            draft = await kit.run(kit.agent("drafter", RESEARCHER, [lookup]), f"{TASKS['rent']} {remarks}")
            remarks = await kit.run(kit.agent("critic", EDITOR, []), draft)
        await write(kit, draft)


async def fall_back(kit):
    with http_request():
        if await research_alone(kit, TASKS["rent"]) == NO_ANSWER:
            await kit.run(kit.agent("stand_in", RESEARCHER, [lookup]), TASKS["rent"])


async def lead_twice(kit):
    with job():
        await crashing(kit)
        await delegate(kit)


async def gather_with_retry(kit):
    with job():
        notes = dict(zip(TOPICS, await gather(kit), strict=True))
        await write(kit, *[await research_alone(kit, TASKS[t]) if n == NO_ANSWER else n for t, n in notes.items()])


async def map_in_turn(kit):
    with job():
        await write(kit, *[await research_alone(kit, TASKS[topic]) for topic in TOPICS])


async def one_tool_for_all(kit):
    async def survey_all(building: str) -> str:
        """Put every question to a researcher."""
        return json.dumps(await gather(kit))

    await run_lead(kit, [survey_all])


async def one_researcher_tool(kit):
    await run_lead(kit, [research_tool(lambda question: research_alone(kit, question))])
