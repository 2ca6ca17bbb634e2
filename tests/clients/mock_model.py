"""A model API on loopback that calls one tool, and then answers with the tool's result.

It speaks as much of Anthropic's Messages API and OpenAI's Responses API as Claude Code and Codex need.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

_MAX_SEARCHES = 10


class MockModel(ThreadingHTTPServer):
    """Calls the tool whose name ends in `skill`, if a client offers one."""

    def __init__(self, skill, arguments):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.skill = skill
        self.arguments = arguments
        self.offered = set()
        """The name of every tool that a request has listed."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def choose(self, tools):
        """The skill's tool among these, or None."""
        self.offered.update(tool["name"] for tool in tools)
        for tool in tools:
            if tool["name"].endswith(self.skill):
                return tool
        return None


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        answer = _APIS.get(urlsplit(self.path).path)
        if answer is None:
            self.send_error(404)
            return
        events = answer(self.server, json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


def _messages(model, request):
    """The events that answer a request to the Messages API."""
    tool = model.choose(request.get("tools", []))
    results = _tool_results(request["messages"])
    call = None
    if tool and "skill" not in results:
        call = ("skill", tool["name"], model.arguments)
    elif not tool and "ToolSearch" in model.offered and len(results) < _MAX_SEARCHES:
        # Claude Code lists a server's tools only after a search, which finds none while the server is starting.
        call = (f"search_{len(results)}", "ToolSearch", {"query": "skillrack"})
    if call:
        call_id, name, arguments = call
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": _report(results)}
        stop_reason = "end_turn"
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{len(results)}", "type": "message", "role": "assistant", "model": request["model"]}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage},
        {"type": "message_stop"},
    ]


def _tool_results(messages):
    """Each result so far, by the id of its call."""
    results = {}
    for message in messages:
        if isinstance(message["content"], str):
            continue
        for block in message["content"]:
            if block["type"] == "tool_result":
                results[block["tool_use_id"]] = block["content"]
    return results


def _responses(model, request):
    """The events that answer a request to the Responses API."""
    tool = model.choose(_functions(request.get("tools", [])))
    results = [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]
    if tool and not results:
        item = {"type": "function_call", "call_id": "call_1", "arguments": json.dumps(model.arguments), **tool}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": _report(results)}]}
    response = {"id": f"resp_{len(results)}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def _functions(tools):
    """The keys that name each function in a call. Codex puts a server's tools into a namespace."""
    functions = []
    for tool in tools:
        if tool["type"] == "function":
            functions.append({"name": tool["name"]})
        elif tool["type"] == "namespace":
            functions += [{"name": member["name"], "namespace": tool["name"]} for member in tool["tools"]]
    return functions


def _report(results):
    return f"Tool results: {json.dumps(results, ensure_ascii=False)}"


_APIS = {"/v1/messages": _messages, "/v1/responses": _responses}
