"""An MCP server on stdio that does what a test asks of it, well or badly. It is copied into a skill's folder.

It reads its tools and its habits from the JSON file that SETTINGS names, afresh for each list.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

write_lock = threading.Lock()
cancelled = []


def settings():
    return json.loads(Path(os.environ["SETTINGS"]).read_text(encoding="utf-8"))


def send(**message):
    with write_lock:
        sys.stdout.buffer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        sys.stdout.flush()


def act(request, do="", value=None):
    """The result of any tool. `do` says how to come to it."""
    print(f"doing {do}", file=sys.stderr, flush=True)
    if do == "exit":
        os._exit(3)
    if do == "hang":
        token = request["params"]["_meta"]["progressToken"]
        send(method="notifications/progress", params={"progressToken": token, "progress": 1, "message": "half"})
        time.sleep(600)
    if do in ("banner", "garble"):
        print("Working...", end="\n" if do == "banner" else "", flush=True)
    if do == "announce":
        send(method="notifications/tools/list_changed")
    if do == "flood":
        return {"content": [{"type": "text", "text": "x" * value}]}
    if do == "read":
        value = Path(value).read_text()
    if do == "variable":
        value = os.environ.get(value)
    if do == "result":
        return value
    return {"content": [], "structuredContent": {"pid": os.getpid(), "value": value, "cancelled": len(cancelled)}}


def list_page(params):
    now = settings()
    start = int(params.get("cursor", 0))
    page = {"tools": now["tools"][start : start + 2]}
    if start + 2 < len(now["tools"]) or now.get("endless"):
        page["nextCursor"] = str(start + 2)
    return page


def answer(request):
    method, params = request["method"], request.get("params", {})
    is_modern = "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {})
    if is_modern != settings().get("modern", False):
        send(id=request["id"], error={"code": -32022, "message": "Unsupported protocol version"})
    elif method == "tools/list":
        send(id=request["id"], result=list_page(params))
    elif method == "tools/call":
        try:
            send(id=request["id"], result=act(request, **params["arguments"]))
        except OSError as error:
            send(id=request["id"], result={"isError": True, "content": [{"type": "text", "text": str(error)}]})
    else:
        send(id=request["id"], result={"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}})


if __name__ == "__main__":
    print("starting", file=sys.stderr, flush=True)
    if settings().get("start") == "exit":
        sys.exit("no database")
    if settings().get("start") == "hang":
        time.sleep(600)
    for line in sys.stdin.buffer:
        message = json.loads(line)
        if "id" in message:
            threading.Thread(target=answer, args=(message,), daemon=True).start()
        elif message["method"] == "notifications/cancelled":
            cancelled.append(message)
