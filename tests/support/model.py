"""The `model` fixture: a scripted OpenAI-compatible endpoint on loopback.

A step says how one call is answered. It is a text (the empty one is a budget spent on reasoning),
a `Completion`, or a function from the aiohttp request to a response, such as `error(...)` or any
value of `RETRIED`, `PAUSING` and `FINAL`. Texts and completions are streamed if the call asks.
"""

import asyncio
import inspect
import json
import time
from collections import deque
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from email.utils import formatdate

import pytest
from aiohttp import web

PROMPT_TOKENS, COMPLETION_TOKENS = 20, 10
_USUAL = object()


def budget_of(body):
    return body.get("max_completion_tokens") or body.get("max_tokens")


def prompt_of(body):
    return body["messages"][-1]["content"]


@dataclass
class Completion:
    text: str | None
    finish_reason: str | None = "stop"
    usage: object = _USUAL
    """By default 20 and 10 tokens, or the whole budget if that cut it. None reports no usage."""
    message: dict = field(default_factory=dict)
    """More fields of the message, such as `reasoning_content` or `refusal`."""

    async def __call__(self, request):
        body = await request.json()
        head = {"model": body["model"]}
        message = {"role": "assistant", "content": self.text, **self.message}
        stop = {"index": 0, "finish_reason": self.finish_reason}
        usage = self._usage(budget_of(body))
        if not body.get("stream"):
            return web.json_response(head | {"choices": [stop | {"message": message}], "usage": usage})
        half = len(self.text or "") // 2
        deltas = (
            [message | {"content": self.text[:half]}, {"content": self.text[half:]}] if half else [message]
        )
        chunks = [head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [head | {"choices": [stop | {"delta": {}}]}, head | {"choices": [], "usage": usage}]
        return await events(*chunks, "[DONE]")(request)

    def _usage(self, budget):
        if self.usage is not _USUAL:
            return self.usage
        used = budget if self.finish_reason == "length" else min(budget, COMPLETION_TOKENS)
        return {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": used}


def respond(body, status=200, headers=None, content_type="application/json"):
    """Exactly this body: bytes, text, or a value to write as JSON."""
    text = body if isinstance(body, str | bytes) else json.dumps(body)

    async def step(request):
        return web.Response(body=text, status=status, headers=headers, content_type=content_type)

    return step


def error(status, message="Something went wrong.", headers=None, **fields):
    return respond({"error": {"message": message, **fields}}, status, headers)


def rate_limited(seconds=0.01):
    return error(429, "Slow down.", {"Retry-After": str(seconds)}, code="rate_limit_exceeded")


def events(*items, drop=False):
    """A stream. Bytes go out as they are, a number is a pause, and anything else is an event's data."""

    async def step(request):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for item in items:
            if isinstance(item, int | float):
                await asyncio.sleep(item)
            elif isinstance(item, bytes):
                await response.write(item)
            else:
                await response.write(
                    f"data: {item if isinstance(item, str) else json.dumps(item)}\n\n".encode()
                )
        if drop:
            request.transport.close()
        return response

    return step


def delta(text, finish_reason=None):
    return {"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish_reason}]}


async def hang(request):
    await asyncio.Event().wait()


async def disconnect(request):
    request.transport.close()
    return web.Response()


async def _half_a_body(request):
    response = web.StreamResponse(headers={"Content-Type": "application/json", "Content-Length": "500"})
    await response.prepare(request)
    await response.write(b'{"choices": [{"message": {"content": "Answer: 666')
    request.transport.close()
    return response


async def _retry_at_a_date(request):
    return await error(429, headers={"Retry-After": formatdate(time.time(), usegmt=True)})(request)


async def _repeat_the_key(request):
    return await error(401, f"Incorrect key: {request.headers.get('Authorization')}")(request)


_SOON = {"retry-after-ms": "10"}

# Sending the call again helps. Those that carry text carry a wrong answer, which must never be banked.
RETRIED = {
    "408": error(408),
    "409": error(409),
    "500": error(500, type="server_error"),
    "502": error(502),
    "503": error(503),
    "529": error(529, "Overloaded", type="overloaded_error"),
    "html_504": respond("<html><h1>504 Gateway Time-out</h1></html>", 504, content_type="text/html"),
    "html_524": respond("<html><title>A timeout occurred</title></html>", 524, content_type="text/html"),
    "should_retry": error(400, headers={"x-should-retry": "true"}),
    "blank_200": respond("\n\n\n"),
    "html_200": respond("<html>Answer: 666</html>", content_type="text/html"),
    "error_in_200": error(200, "Provider returned an error", code=502),
    "no_choices": respond({"choices": []}),
    "no_resources": Completion("Answer: 666", "insufficient_system_resource"),
    "aborted": Completion("Answer: 666", "aborted"),
    "disconnect": disconnect,
    "half_a_body": _half_a_body,
    "stream_dropped": events(delta("Answer: 666"), drop=True),
    "stream_without_stop": events(delta("Answer: 666"), "[DONE]"),
    "stream_error": events(delta("Answer: 666"), {"error": {"message": "Upstream died", "code": 502}}),
    "429": rate_limited(),
    "429_date": _retry_at_a_date,
    "429_overloaded": error(429, headers=_SOON, type="engine_overloaded_error"),
    "429_burst": error(429, headers=_SOON, code="RequestBurstTooFast"),
    "429_in_an_array": respond([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED"}}], 429, _SOON),
}

# The endpoint must pause.
PAUSING = {
    "bad_key": _repeat_the_key,
    "402": error(402, "Insufficient Balance"),
    "quota": error(429, "You exceeded your current quota.", type="insufficient_quota"),
    "moonshot_quota": error(429, type="exceeded_current_quota_error"),
    "ark_overdue": error(403, code="AccountOverdueError"),
    "ark_limit": error(429, code="SetLimitExceeded"),
}

# Sending the call again does not help.
FINAL = {
    "unknown_model": error(404, "The model does not exist.", code="model_not_found"),
    "filtered": error(400, "The prompt was filtered.", code="content_filter"),
    "rejected": error(400, "max_tokens is too large.", type="invalid_request_error"),
    "redirect": respond("", 307, {"Location": "/elsewhere"}),
}


class Model:
    def __init__(self):
        self.base_url = ""
        self.requests = []
        """Each call's body, in order of arrival."""
        self.headers = []
        self.paths = []
        self.at_once = 0
        self.most_at_once = 0
        self._steps = deque()
        self._answer = lambda body: "Answer: 12"

    def script(self, *steps):
        """Answer the next calls with these, in order. Later calls go to `answer_with`."""
        self._steps.extend(steps)

    def answer_with(self, function):
        """A plain or async function from a call's body to a step. By default it is "Answer: 12"."""
        self._answer = function

    @property
    def budgets_seen(self):
        return [budget_of(body) for body in self.requests]

    async def handle(self, request):
        body = await request.json() if request.method == "POST" else None
        self.headers.append(request.headers)
        self.paths.append(request.raw_path)
        if body is None:
            listing = respond({"data": [{"id": "scripted"}]})
            return await (self._steps.popleft() if self._steps else listing)(request)
        self.requests.append(body)
        self.at_once += 1
        self.most_at_once = max(self.most_at_once, self.at_once)
        try:
            step = self._steps.popleft() if self._steps else self._answer(body)
            if inspect.isawaitable(step):
                step = await step
            if isinstance(step, str):
                step = Completion(step) if step else Completion(None, "length")
            return await step(request)
        finally:
            self.at_once -= 1


@asynccontextmanager
async def serve_model():
    """For a test that needs a second endpoint."""
    model = Model()
    app = web.Application(client_max_size=2**26)
    app.router.add_route("*", "/{path:.*}", model.handle)
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
        model.base_url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
        yield model
    finally:
        await runner.cleanup()


@pytest.fixture
async def model():
    async with serve_model() as scripted:
        yield scripted
