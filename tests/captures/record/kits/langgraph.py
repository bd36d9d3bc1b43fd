"""What the two LangGraph kits share: prebuilt agents, and graphs built by hand."""

import operator
from typing import Annotated, TypedDict

from apps import NO_ANSWER, http_request, lookup, research_alone
from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, RetryPolicy, Send, interrupt
from script import (
    ERROR,
    FILTER,
    LEAD,
    PAUSED,
    QUESTION,
    REFUSAL,
    RESEARCHER,
    SINGLE,
    TASKS,
    TOPICS,
    VERDICT,
    Actor,
    Scenario,
    lead,
    say,
    worker,
    workers,
)

__all__ = ["agent", "complete", "converse", "run", "scenarios"]
THREAD = {"configurable": {"thread_id": "1"}}


def model():
    return ChatOpenAI(model="gpt-4o-mini", max_retries=0, stream_usage=True)


def agent(name, instructions, tools):
    errors_to_model = ToolRetryMiddleware(max_retries=0, retry_on=(LookupError,))
    return create_agent(model(), tools, system_prompt=instructions, name=name, middleware=[errors_to_model])


async def run(agent, prompt, stream=False):
    state = {"messages": [("user", prompt)]}
    if stream:
        chunks = [chunk async for chunk in agent.astream(state, stream_mode=["messages", "values"])]
        return [value for mode, value in chunks if mode == "values"][-1]["messages"][-1].text
    return (await agent.ainvoke(state))["messages"][-1].text


async def converse(agent, prompts):
    messages = []
    for prompt in prompts:
        messages = (await agent.ainvoke({"messages": [*messages, ("user", prompt)]}))["messages"]


async def complete(prompt):
    return (await model().ainvoke(prompt)).text


class State(TypedDict):
    notes: Annotated[list, operator.add]


async def think(state):
    return await complete("\n".join([LEAD, QUESTION, *state["notes"]]))


async def plan(state):
    await think(state)


async def write(state):
    return {"notes": [await think(state)]}


async def approve(state):
    interrupt("Sign the lease?")


async def invoke(graph, resume=False):
    compiled = graph.compile(name="office_move", checkpointer=InMemorySaver())
    await compiled.ainvoke({"notes": []}, THREAD)
    if resume:
        await compiled.ainvoke(Command(resume=True), THREAD)


def node(kit, topic):
    async def research(state):
        return {"notes": [await research_alone(kit, TASKS[topic])]}

    return research


async def chain(kit):
    graph = StateGraph(State).add_sequence([(topic, node(kit, topic)) for topic in TOPICS])
    await invoke(graph.add_edge(START, TOPICS[0]))


def branches(make_node):
    async def app(kit):
        graph = StateGraph(State).add_node(plan).add_node(write).add_edge(START, "plan")
        for topic in TOPICS:
            graph.add_node(topic, make_node(kit, topic)).add_edge("plan", topic)
        await invoke(graph.add_edge(list(TOPICS), "write"))

    return app


def subgraph(kit, topic):
    return StateGraph(State).add_node("research", node(kit, topic)).add_edge(START, "research").compile(name=topic)


async def supervisor(kit):
    async def route(state):
        choice = await think(state)
        return Command(goto=choice if choice in TOPICS else END)

    graph = StateGraph(State).add_node("supervisor", route).add_edge(START, "supervisor")
    for topic in TOPICS:
        graph.add_node(topic, node(kit, topic)).add_edge(topic, "supervisor")
    await invoke(graph)


def sending(research=research_alone, after=(write,), resume=False, **worker_options):
    async def app(kit):
        async def work(state):
            return {"notes": [await research(kit, state["task"])]}

        graph = StateGraph(State).add_node(plan).add_node("worker", work, **worker_options).add_edge(START, "plan")
        graph.add_conditional_edges("plan", lambda _: [Send("worker", {"task": TASKS[topic]}) for topic in TOPICS])
        if after:
            graph.add_sequence(after).add_edge("worker", after[0].__name__)
        await invoke(graph, resume)

    return app


async def send_in_request(kit):
    with http_request():
        await sending()(kit)


async def unguarded(kit, task):
    return await run(agent("researcher", RESEARCHER, [lookup]), task)


async def one_call(kit, task):
    try:
        return await complete(f"{RESEARCHER} {task}")
    except Exception:
        return NO_ANSWER


async def one_shortened(kit, task):
    result = await research_alone(kit, task)
    return result[:18] if task == TASKS["transit"] else result


async def one_lost(kit, task):
    result = await research_alone(kit, task)
    return "" if task == TASKS["transit"] else result


async def one_asks(kit, task):
    result = await research_alone(kit, task)
    if task == TASKS["rent"]:
        interrupt("Is this rent acceptable?")
    return result


def planned(**endings):
    return [lead(say("Three questions."), say(VERDICT)), *workers(**endings)]


def calls_only(actors):
    return [Actor(actor.name, actor.cues, actor.replies[1:], 1) if actor.depth else actor for actor in actors]


def scenarios():
    story = "A graph runs three agent nodes in turn."
    yield "graph-chain", Scenario(story, chain, [worker(topic, depth=0) for topic in TOPICS], facts=SINGLE)
    story = "Fixed edges run three agent nodes side by side."
    yield "graph-branches", Scenario(story, branches(node), planned())
    yield "graph-branches-swallowed", Scenario(f"{story} One fails.", branches(node), planned(transit=[ERROR]), 1)
    yield "graph-subgraphs", Scenario("Fixed edges run three subgraphs side by side.", branches(subgraph), planned())
    story = "A supervisor node routes to three agent nodes in turn, reading each result."
    yield "graph-supervisor", Scenario(story, supervisor, [lead(*map(say, TOPICS), say(VERDICT)), *workers()])
    actors = [lead(*map(say, TOPICS), say(VERDICT)), *workers(transit=[ERROR])]
    yield "graph-supervisor-swallowed", Scenario(f"{story} One fails.", supervisor, actors, 1)
    story = "A graph sends three tasks to a worker node."
    yield "send-in-request", Scenario(f"{story} It runs inside an HTTP request.", send_in_request, planned())
    yield "send-refused", Scenario(f"{story} The model refuses one.", sending(), planned(transit=[REFUSAL]), 1)
    yield "send-filtered", Scenario(f"{story} A filter stops one.", sending(), planned(transit=[FILTER]), 1)
    yield "send-truncated-one", Scenario(f"{story} One result is cut short.", sending(one_shortened), planned())
    yield "send-dropped", Scenario(f"{story} One result is lost on the way.", sending(one_lost), planned(), 1)
    yield "send-one-call", Scenario(f"{story} Each is one model call.", sending(one_call), calls_only(planned()))
    actors = calls_only(planned(transit=[ERROR]))
    yield "send-one-call-swallowed", Scenario(f"{story} Each is one call; one fails.", sending(one_call), actors, 1)
    app = sending(unguarded, retry_policy=RetryPolicy(retry_on=Exception))
    actors = [*planned(transit=[ERROR]), worker("transit")]
    yield "send-retry-policy", Scenario(f"{story} One fails, and the node's retry policy runs it again.", app, actors)

    def unwritten():
        return [lead(say("Three questions.")), *workers()]

    yield "send-last", Scenario(f"{story} No call follows them.", sending(after=()), unwritten())
    app = sending(after=(approve, write))
    yield "paused", Scenario(f"{story} It then waits for approval.", app, unwritten(), facts=PAUSED)
    app = sending(after=(approve, write), resume=True)
    yield (
        "resumed",
        Scenario(f"{story} It waits for approval, then answers.", app, planned(), facts=PAUSED | {"runs": 2}),
    )
    yield "worker-paused", Scenario(f"{story} One waits for approval.", sending(one_asks), unwritten(), facts=PAUSED)
