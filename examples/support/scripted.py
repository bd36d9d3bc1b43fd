"""A local stand-in for a model's API, so that the examples need no key and always go the same way."""

import asyncio
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fanwatch_sdk as fw


@dataclass(frozen=True)
class ScriptedModel:
    name: str
    provider: str | None
    script: Callable[[str], Any]  # from a prompt to the reply
    context_tokens: int = 6_000  # about how much each call reads

    def ask(self, scope: fw.Scope, prompt: str, *, reserve_usd: float | None = None) -> Any:
        with scope.model_call(self.name, provider=self.provider, reserve_usd=reserve_usd) as call:
            time.sleep(latency(prompt))
            reply = self.script(prompt)
            call.report(*usage(prompt, self.context_tokens))
        return reply

    async def ask_async(self, scope: fw.Scope, prompt: str) -> Any:
        with scope.model_call(self.name, provider=self.provider) as call:
            await asyncio.sleep(latency(prompt))
            reply = self.script(prompt)
            call.report(*usage(prompt, self.context_tokens))
        return reply


def usage(prompt: str, context_tokens: int) -> tuple[int, int]:
    """Input and output tokens."""
    return int(context_tokens * _spread(prompt)), int(context_tokens / 12 * _spread(prompt[::-1]))


def latency(prompt: str) -> float:
    return 0.03 * _spread(prompt)


def _spread(prompt: str) -> float:
    """From 0.6 to 1.4, and always the same for one prompt."""
    return 0.6 + 0.8 * zlib.crc32(prompt.encode()) / 2**32
