"""Plays the common scenarios through vercel.mjs. The current folder must hold the node_modules."""

import json
import os
import subprocess
from dataclasses import replace
from pathlib import Path

import apps
import script
from scenarios import guilty, innocent
from script import PAUSED, TOPICS, Scenario, ask, lead, use, workers

PACKAGES = []
CANNOT_PLAY = ["parsed", "collected", "gather-parsed-one", "gather-dropped"]
TEXTS = {name: getattr(script, name) for name in ("LEAD", "RESEARCHER", "EDITOR", "QUESTION", "TASKS", "TOPICS")}
TEXTS |= {"NO_ANSWER": apps.NO_ANSWER, "PATIENCE_SECONDS": apps.PATIENCE_SECONDS}
NODE_PACKAGES = {
    name: json.loads(Path("node_modules", name, "package.json").read_text())["version"]
    for name in ("ai", "@ai-sdk/openai", "@opentelemetry/sdk-trace-node")
}


def instrument(provider, content):
    TEXTS["content"] = content


def in_node(name):
    async def app(kit):
        program = Path(__file__).with_name("vercel.mjs").read_bytes()
        environment = os.environ | {"SCRIPT": json.dumps(TEXTS | {"app": name})}
        command = ["node", "--input-type=module"]
        return subprocess.run(command, input=program, env=environment, stdout=subprocess.PIPE, check=True).stdout

    return app


def scenarios():
    for name, scenario in [*innocent(None), *guilty()]:
        program = name if scenario.app.__name__ == "app" else scenario.app.__name__
        yield name, replace(scenario, app=in_node(program))
    story = "The workers return; the lead asks for approval to sign, and waits."
    actors = [lead(ask(*TOPICS), use("sign", "Harbour Street")), *workers()]
    yield "paused", Scenario(story, in_node("paused"), actors, facts=PAUSED)
