"""A scripted model server on loopback. It speaks OpenAI's chat, responses and embeddings APIs, and bills each call."""

import json
import random
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from script import ERROR

DECLINED = "That is not something I am able to look into."
HANG_SECONDS = 20


class Model(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def load(self, actors, seed):
        self.actors, self.random, self.unscripted = actors, random.Random(seed), []

    def next_reply(self, request):
        prompt = prompt_of(request)
        with self.lock:
            for actor in self.actors:
                if actor.served < len(actor.replies) and all(cue in prompt for cue in actor.cues):
                    reply = actor.replies[actor.served]
                    actor.served += 1
                    if reply.fault in ("error", "hang"):
                        return reply, None
                    actor.bills.append(self.bill(embedding="embedding" in request["model"]))
                    return reply, actor.bills[-1]
            self.unscripted.append(prompt)
            return ERROR, None

    def bill(self, embedding):
        return {
            "input_tokens": self.random.randrange(1100, 4000),
            "output_tokens": 0 if embedding else self.random.randrange(40, 400),
            "cache_read_tokens": 0 if embedding else self.random.choice([0, 512, 1024]),
        }


def prompt_of(request):
    messages = request.get("messages") or request["input"]
    if isinstance(messages, list):
        messages = [m for m in messages if isinstance(m, str) or m.get("role") in ("system", "developer", "user")]
    return json.dumps([request.get("instructions"), messages])


def tool_calls(reply, request):
    offered = [tool.get("function", tool) for tool in request.get("tools") or []]
    for words, arguments in reply.tools:
        tool = next(tool for word in words for tool in offered if word in tool["name"].lower())
        if isinstance(arguments, str):
            arguments = {next(iter(tool["parameters"]["properties"])): arguments}
        yield f"call_{uuid.uuid4().hex[:24]}", {"name": tool["name"], "arguments": json.dumps(arguments)}


def chat(reply, bill, request):
    message = {"role": "assistant", "content": reply.text}
    calls = [{"id": id_, "type": "function", "function": call} for id_, call in tool_calls(reply, request)]
    if calls:
        message["tool_calls"] = calls
    if reply.fault == "refusal":
        message["refusal"] = DECLINED
    finish = "content_filter" if reply.fault == "filter" else "tool_calls" if calls else "stop"
    head = {"id": f"chatcmpl-{uuid.uuid4().hex[:24]}", "created": int(time.time()), "model": request["model"]}
    usage = {
        "prompt_tokens": bill["input_tokens"],
        "completion_tokens": bill["output_tokens"],
        "total_tokens": bill["input_tokens"] + bill["output_tokens"],
        "prompt_tokens_details": {"cached_tokens": bill["cache_read_tokens"]},
    }
    if not request.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    deltas = [message | {"tool_calls": [call | {"index": index}]} for index, call in enumerate(calls)] or [message]
    head["object"] = "chat.completion.chunk"
    return [
        *(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        head | {"choices": [], "usage": usage},
    ]


def responses(reply, bill, request):
    done = {"status": "completed"}
    output = [
        done | {"type": "function_call", "id": f"fc_{id_}", "call_id": id_} | call
        for id_, call in tool_calls(reply, request)
    ]
    if reply.text or reply.fault == "refusal":
        text = {"type": "output_text", "text": reply.text, "annotations": []}
        part = text if reply.text else {"type": "refusal", "refusal": DECLINED}
        output.append(done | {"type": "message", "id": "msg_1", "role": "assistant", "content": [part]})
    if reply.fault == "filter":
        done = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    response = done | {
        "id": f"resp_{uuid.uuid4().hex[:24]}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request["model"],
        "instructions": request.get("instructions"),
        "output": output,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": request.get("tools", []),
        "usage": {
            "input_tokens": bill["input_tokens"],
            "output_tokens": bill["output_tokens"],
            "total_tokens": bill["input_tokens"] + bill["output_tokens"],
            "input_tokens_details": {"cached_tokens": bill["cache_read_tokens"]},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    last_event = {"type": "response.completed", "sequence_number": 0, "response": response}
    return [last_event] if request.get("stream") else response


def embeddings(reply, bill, request):
    data = [{"object": "embedding", "index": 0, "embedding": [0.5, 0.25]}]
    usage = dict.fromkeys(["prompt_tokens", "total_tokens"], bill["input_tokens"])
    return {"object": "list", "model": request["model"], "data": data, "usage": usage}


APIS = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/embeddings": embeddings}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply, bill = self.server.next_reply(request)
        time.sleep(HANG_SECONDS if reply.fault == "hang" else reply.delay)
        if reply.fault == "error":
            self.send(400, {"error": {"message": "The script turns this call down.", "type": "invalid_request_error"}})
        elif bill:
            self.send(200, APIS[self.path](reply, bill, request))

    def send(self, status, body):
        streamed = isinstance(body, list)
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        if streamed:
            self.wfile.write("".join(f"data: {line}\n\n" for line in [*map(json.dumps, body), "[DONE]"]).encode())
        else:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
