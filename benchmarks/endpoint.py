"""A simulated chat endpoint that costs as little as it can: `python -m benchmarks.endpoint PORT`.

Replies are 1.5 KB, and right two times in three. `POST /reset?latency=SECONDS` starts a measurement,
and `GET /stats` gives its calls and the time from the first request to the last reply.
"""

import asyncio
import sys
from dataclasses import dataclass
from time import monotonic

import orjson
import uvloop
from aiohttp import web

_WORKING = "We add the two numbers, carry where needed, and check the sum once more. " * 20


def _reply(answer: int) -> bytes:
    message = {"role": "assistant", "content": f"{_WORKING}\n\nThe answer is $\\boxed{{{answer}}}$."}
    return orjson.dumps(
        {
            "id": "simulated",
            "object": "chat.completion",
            "created": 0,
            "model": "simulated",
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
            "usage": {"prompt_tokens": 60, "completion_tokens": 400, "total_tokens": 460},
        }
    )


_REPLIES = [_reply(12), _reply(12), _reply(13)]


@dataclass
class Measurement:
    latency: float = 0
    calls: int = 0
    at_once: int = 0
    first: float = 0
    last: float = 0

    async def chat(self, request: web.Request) -> web.Response:
        await request.read()
        self.first = self.first or monotonic()
        if self.latency:
            self.at_once += 1
            try:
                await asyncio.sleep(self.latency)
            finally:
                self.at_once -= 1
        self.calls += 1
        self.last = monotonic()
        return web.Response(body=_REPLIES[self.calls % 3], content_type="application/json")

    async def reset(self, request: web.Request) -> web.Response:
        self.latency, self.calls, self.first = float(request.query["latency"]), 0, 0
        return web.Response()

    async def stats(self, _: web.Request) -> web.Response:
        return web.json_response(
            {"calls": self.calls, "at_once": self.at_once, "seconds": self.last - self.first}
        )


def main(port: int) -> None:
    measurement, app = Measurement(), web.Application()
    app.router.add_post("/v1/chat/completions", measurement.chat)
    app.router.add_post("/reset", measurement.reset)
    app.router.add_get("/stats", measurement.stats)
    web.run_app(
        app,
        host="127.0.0.1",
        port=port,
        backlog=8192,
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )


if __name__ == "__main__":
    main(int(sys.argv[1]))
