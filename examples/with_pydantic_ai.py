"""Run pydantic-ai agents as workers. Their calls are counted and capped from their own spans, with no counting here.

One agent asks for a tool off its allowlist, is told so, and carries on. One is sure of a wrong figure, and is
refused and replaced. Needs pydantic-ai-slim.

--bug  The refused agent is not replaced, and the lead reports success.
"""

import argparse
import asyncio
from typing import Any

import fanwatch_sdk as fw
from pydantic import BaseModel
from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel
from pydantic_ai.usage import RequestUsage
from support import scripted
from support.program import command_line, start_tracing

SEAT_PRICES = {"vendor-a": 14, "vendor-b": 9, "vendor-c": 21}


class Quote(BaseModel):
    vendor: str
    seat_price: int


async def scripted_model(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    prompt = next(str(part.content) for part in messages[0].parts if part.part_kind == "user-prompt")
    vendor = prompt.split()[0]
    price = 4 if vendor == "vendor-c" and "refused" not in prompt else SEAT_PRICES[vendor]
    steps = [
        *([ToolCallPart("send_email", {"vendor": vendor})] if vendor == "vendor-b" else []),
        ToolCallPart("look_up", {"vendor": vendor}),
        ToolCallPart(info.output_tools[0].name, {"vendor": vendor, "seat_price": price}),
    ]
    step = sum(message.kind == "response" for message in messages)
    await asyncio.sleep(scripted.latency(f"{prompt} {step}"))
    tokens_in, tokens_out = scripted.usage(f"{prompt} {step}", 3_000)
    return ModelResponse([steps[step]], usage=RequestUsage(input_tokens=tokens_in, output_tokens=tokens_out))


def look_up(vendor: str) -> str:
    return f"{vendor} charges {SEAT_PRICES[vendor]} dollars a seat."


def send_email(vendor: str) -> str:
    return f"Wrote to {vendor}."


def hand_back_refusals(context: RunContext[Any], *, call: ToolCallPart, args: Any, **_: Any) -> Any:
    """Without this, a tool off the allowlist would still not run, but its worker would fail."""
    try:
        fw.current().check_tool(call.tool_name)
    except fw.ToolRefused as refusal:
        raise ModelRetry(str(refusal)) from refusal
    return args


buyer = Agent(
    FunctionModel(scripted_model, model_name="gpt-4.1"),
    name="buyer",
    output_type=Quote,
    tools=[look_up, send_email],
    capabilities=[Hooks(before_tool_validate=hand_back_refusals)],
)


async def get_quote(worker: fw.Worker) -> Quote:
    feedback = f" An earlier answer was refused. {worker.previous.reason}" if worker.previous else ""
    return (await buyer.run(worker.contract.objective + feedback)).output


async def lead(options: argparse.Namespace) -> None:
    fit = fw.Fit(independent=True, discovered=True, exceeds_window=True, provable=True)
    gate = fw.Gate(read=lambda contract: {"seat_price": SEAT_PRICES[contract.id]})
    contracts = [
        fw.Contract(name, f"{name} charges what for a seat?", returns=Quote, tools=["look_up"], boundary=[name])
        for name in SEAT_PRICES
    ]
    with fw.Run("vendor-quotes", fit=fit, cap=fw.Cap(usd=0.25, turns=12)) as run:
        batch = await run.amap(get_quote, contracts, gate=gate, retries=0 if options.bug else 1)
        for quote in batch.merge().values():
            print(f"{quote.vendor}: ${quote.seat_price} a seat")
        if options.bug:
            run.report("success", despite_gaps=True)
    print(f"Reported {run.outcome}, for {run.spend.turns} turns and ${run.spend.usd:.2f}.")


def main() -> None:
    options = command_line(__doc__).parse_args()
    start_tracing("vendor-buyer", options)
    Agent.instrument_all()
    asyncio.run(lead(options))


if __name__ == "__main__":
    main()
