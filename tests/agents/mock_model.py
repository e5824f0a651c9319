#!/usr/bin/env python3
"""A scripted model server for coding-agent CLIs.

Usage: mock_model.py SCENARIO [REQUEST_LOG]

Binds 127.0.0.1, prints its port, and speaks Anthropic Messages, OpenAI
Responses, OpenAI Chat Completions and Gemini generateContent.

SCENARIO is a JSON list of rules. The first rule that applies is used:

    {"match": "substring of the user's text",   optional
     "times": 2,                                optional: expire after 2 requests
     "turns": [TURN, ...]}

The turn played is the number of tool results in the request (the last turn
repeats), so conversations share no state unless a rule sets "times". A TURN is

    {"text": "final answer"}
    {"shell": "command"}                        run by the CLI's own shell tool
    {"tool": "name", "input": {...}}            any other tool, verbatim
    {"status": 429, "body": {...}}              an HTTP error
    {"events": [{...}]}                         raw server-sent events

plus optional "delay" (seconds) and "headers". The value "{now+N}" becomes the
Unix time N seconds ahead, and "{file:NAME}" the path that ends in NAME in the
user's text. A rule {"path": "/suffix", "turns": [{"body": ...}]} answers an
endpoint other than a model's. Requests that offer no tools bypass the rules and
get a fixed text.

Every reply reports 1000 prompt tokens (600 of them cached) and 50 output tokens
(20 of them reasoning), each in its API's own convention.
"""

import json
import re
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROMPT, CACHED, OUTPUT, REASONING = 1000, 600, 50, 20
NOW = re.compile(r'"\{now\+(\d+)}"')
SHELL_TOOLS = ("Bash", "bash", "exec_command", "shell_command", "run_shell_command", "run_terminal_command")


@dataclass(frozen=True)
class Reply:
    """Final text, or a call to `tool` with `input`."""

    id: str
    model: str
    text: str = ""
    tool: str = ""
    input: Json | str = ""


def objects(value: Any) -> Iterator[Json]:
    """Yield every JSON object nested in `value`."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for child in value:
            yield from objects(child)


def user_text(request: Json) -> str:
    messages = [o for o in objects(request) if o.get("role") == "user"]
    texts = [m.get("content") for m in messages] + [o.get("text") for o in objects(messages)]
    return "\n".join(text for text in texts if isinstance(text, str))


def with_named_file(turn: Json, text: str) -> Json:
    """Replace each "{file:NAME}" with the path that ends in NAME in the user's text."""

    def path(found: re.Match[str]) -> str:
        named = re.search(rf"/[^\s`'\"]*{re.escape(found[1])}", text)
        if not named:
            raise LookupError(f"the task names no {found[1]}")
        return named[0]

    return json.loads(re.sub(r"\{file:([^}]+)}", path, json.dumps(turn)))


def tool_results(request: Json) -> int:
    kinds = ("tool_result", "function_call_output", "custom_tool_call_output")
    return sum(
        o.get("type") in kinds or o.get("role") == "tool" or "functionResponse" in o for o in objects(request)
    )


def offered_tools(request: Json) -> dict[str, Json]:
    lists = [o["tools"] for o in objects(request) if isinstance(o.get("tools"), list)]
    return {o["name"]: o for o in objects(lists) if isinstance(o.get("name"), str)}


def shell_call(command: str, tools: dict[str, Json]) -> tuple[str, Json | str]:
    """Translate `command` into a call to whichever shell tool the CLI offers."""
    for name in filter(tools.__contains__, SHELL_TOOLS):
        schema = next(o for o in objects(tools[name]) if "properties" in o)
        arguments = {"cmd" if "cmd" in schema["properties"] else "command": command}
        if "description" in schema.get("required", ()):
            arguments["description"] = "Run a command"
        return name, arguments
    if "exec" in tools:  # Codex's code mode: tools are called from JavaScript.
        return "exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
    raise LookupError("the CLI offers no shell tool")


def anthropic(reply: Reply) -> list[Json]:
    usage = {
        "input_tokens": PROMPT - CACHED,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message: Json = {"id": f"msg_{reply.id}", "type": "message", "role": "assistant"}
    message |= {"model": reply.model, "content": [], "stop_reason": None, "usage": usage}
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{reply.id}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.input)}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def responses(reply: Reply) -> list[Json]:
    at = {"output_index": 0, "item_id": f"item_{reply.id}"}
    item: Json = {"id": at["item_id"], "status": "completed"}
    call = {"call_id": f"call_{reply.id}", "name": reply.tool}
    deltas = []
    if not reply.tool:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        item |= {"type": "message", "role": "assistant", "content": content}
        deltas = [{"type": "response.output_text.delta", **at, "delta": reply.text}]
    elif isinstance(reply.input, str):
        item |= {"type": "custom_tool_call", **call, "input": reply.input}
    else:
        item |= {"type": "function_call", **call, "arguments": json.dumps(reply.input)}
    usage = {
        "input_tokens": PROMPT,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "output_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": PROMPT + OUTPUT,
    }
    response = {"id": f"resp_{reply.id}", "model": reply.model, "created_at": int(time.time())}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"content": []}},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": {**response, "output": [item], "usage": usage}},
    ]


def chat(reply: Reply) -> list[Json]:
    delta: Json = {"role": "assistant", "content": reply.text}
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.input)}
        call = {"index": 0, "id": f"call_{reply.id}", "type": "function", "function": function}
        delta["tool_calls"] = [call]
    usage = {
        "prompt_tokens": PROMPT,
        "prompt_tokens_details": {"cached_tokens": CACHED},
        "completion_tokens": OUTPUT,
        "completion_tokens_details": {"reasoning_tokens": REASONING},
        "total_tokens": PROMPT + OUTPUT,
    }
    chunk = {"id": reply.id, "object": "chat.completion.chunk", "created": 0, "model": reply.model}
    stop = {"index": 0, "delta": {}, "finish_reason": "tool_calls" if reply.tool else "stop"}
    return [
        {**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
        {**chunk, "choices": [stop], "usage": usage},
    ]


def gemini(reply: Reply) -> list[Json]:
    call = {"functionCall": {"name": reply.tool, "args": reply.input}}
    content = {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
    usage = {
        "promptTokenCount": PROMPT,
        "cachedContentTokenCount": CACHED,
        "candidatesTokenCount": OUTPUT - REASONING,
        "thoughtsTokenCount": REASONING,
        "totalTokenCount": PROMPT + OUTPUT,
    }
    candidate = {"index": 0, "content": content, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage, "modelVersion": reply.model}]


APIS: dict[str, Callable[[Reply], list[Json]]] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":streamGenerateContent": gemini,
    ":generateContent": gemini,
}


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, scenario: str, log: str = "") -> None:
        self.rules: list[Json] = json.loads(Path(scenario).read_text())
        self.log = log
        self.lock = threading.Lock()
        super().__init__(("127.0.0.1", 0), Handler)

    def next_turn(self, path: str, request: Json, is_model: bool) -> Json:
        if is_model and not offered_tools(request):
            return {"text": "Side reply."}  # A title or summary request, not the agent's loop.
        prompt = user_text(request)
        with self.lock:
            for rule in self.rules:
                routed = path.endswith(rule["path"]) if "path" in rule else is_model
                if routed and rule.get("match", "") in prompt and rule.get("times") != 0:
                    if "times" in rule:
                        rule["times"] -= 1
                    turn = rule["turns"][min(tool_results(request), len(rule["turns"]) - 1)]
                    return dict(json.loads(NOW.sub(from_now, json.dumps(turn))))
        raise LookupError("no rule matches")


def from_now(match: re.Match[str]) -> str:
    return str(int(time.time()) + int(match[1]))


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
        path = self.path.partition("?")[0]
        if self.server.log:
            with self.server.lock, open(self.server.log, "a") as log:
                print(json.dumps({"at": time.time(), "path": path, "body": request}), file=log)
        api = next((api for suffix, api in APIS.items() if path.endswith(suffix)), None)
        try:
            turn = self.server.next_turn(path, request, is_model=api is not None)
            turn = with_named_file(turn, user_text(request))
            if "shell" in turn:
                turn["tool"], turn["input"] = shell_call(turn["shell"], offered_tools(request))
        except LookupError as error:
            turn = {"status": 400 if api else 404, "body": {"error": {"message": f"mock: {error}"}}}
        time.sleep(turn.get("delay", 0))
        if api is None or "status" in turn:
            return self.respond(turn, "application/json", json.dumps(turn.get("body", {})))
        model = request.get("model") or path.rpartition("/")[2].partition(":")[0]
        fields = {key: turn[key] for key in ("text", "tool", "input") if key in turn}
        events = turn.get("events") or api(Reply(uuid.uuid4().hex[:12], model, **fields))
        if path.endswith(":generateContent"):
            return self.respond(turn, "application/json", json.dumps(events[0]))
        stream = "".join(
            (f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events
        )
        self.respond(turn, "text/event-stream", stream + ("data: [DONE]\n\n" if api is chat else ""))

    do_GET = do_POST

    def respond(self, turn: Json, content_type: str, body: str) -> None:
        headers = {"content-type": content_type, "content-length": len(body)}
        with suppress(ConnectionError):  # The CLI may have been killed meanwhile.
            self.send_response(turn.get("status", 200))
            for name, value in (headers | turn.get("headers", {})).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Keep stderr for the CLI under test."""


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    server = Server(*sys.argv[1:])
    print(server.server_port, flush=True)
    server.serve_forever()
