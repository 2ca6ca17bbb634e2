"""A small shop on 127.0.0.1:8765. One token reads stock and orders; others handle refunds. Data lives in memory."""

import hmac
import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

ADDRESS = ("127.0.0.1", 8765)
AGENTS = ("ada", "bo")
Reply = tuple[int, dict[str, Any]]


def token(name: str) -> str:
    """Made at the first start, where the config looks for it."""
    file = Path(__file__).parent / "secrets" / name
    if not file.exists():
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600), "w") as out:
            out.write(secrets.token_urlsafe())
    return file.read_text().strip()


class Shop(HTTPServer):
    def __init__(self) -> None:
        readers = {token("read"): "reader"}
        refunders = {token("refund"): "the shop"} | {token(f"agents/{name}/refund"): name for name in AGENTS}
        # For each table, the tokens that open it, with their holders.
        self.holders = {"stock": readers, "orders": readers, "refunds": refunders, "notices": refunders}
        for name in (*AGENTS, "finance"):  # With these, the team signs in to skillrack.
            token(f"sign-in-{name}")
        self.tables: dict[str, dict[str, dict[str, Any]]] = {
            "stock": {
                "S-1": {"sku_id": "S-1", "name": "Kettle", "in_stock": 14},
                "S-2": {"sku_id": "S-2", "name": "紫砂茶壶", "in_stock": 0},
            },
            "orders": {
                "A-1001": {"order_id": "A-1001", "sku_id": "S-1", "total": 24.5, "state": "delivered"},
                "A-1002": {"order_id": "A-1002", "sku_id": "S-2", "total": 18.0, "state": "paid"},
                "A-1003": {"order_id": "A-1003", "sku_id": "S-1", "total": 49.0, "state": "unpaid"},
                "A-1004": {"order_id": "A-1004", "sku_id": "S-2", "total": 420.0, "state": "delivered"},
            },
            "refunds": {},
            "notices": {},
        }
        super().__init__(ADDRESS, Handler)

    def refund(self, request: dict[str, Any], by: str) -> Reply:
        order_id = str(request["order_id"])
        order, refunds = self.tables["orders"].get(order_id), self.tables["refunds"]
        if order is None:
            return 404, {"error": f"There is no order {order_id}."}
        if order["state"] == "unpaid":
            return 409, {"error": f"Order {order_id} is unpaid, so there is nothing to refund."}
        amount = request.get("amount") or order["total"]
        if not 0 < amount <= order["total"]:
            return 409, {"error": f"Order {order_id} came to {order['total']}, so no more can be refunded."}
        # Like many real ones, this back end pays each time that it is asked.
        refund_id = order_id.replace("A-", "R-")
        while refund_id in refunds:
            refund_id += "-again"
        refund = {"refund_id": refund_id, "order_id": order_id, "amount": amount, "reason": str(request["reason"])}
        print(f"Paid {amount} for {order_id}, by {by}", flush=True)
        refunds[refund_id] = {**refund, "state": "under review"}
        return 200, refunds[refund_id]

    def notify(self, request: dict[str, Any], key: str) -> Reply:
        """Tell a customer, but only once for each idempotency key."""
        notices = self.tables["notices"]
        if key not in notices:
            notices[key] = {"order_id": str(request["order_id"]), "text": str(request["text"])}
            print(f"Told the customer of {notices[key]['order_id']}", flush=True)
        return 200, notices[key]


class Handler(BaseHTTPRequestHandler):
    server: Shop
    timeout = 5

    def do_GET(self) -> None:
        status, body = self.answer()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def answer(self) -> Reply:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > 10_000:
            return 413, {"error": "A body is at most 10,000 bytes."}
        body = self.rfile.read(int(length))
        table, _, key = self.path.strip("/").partition("/")
        if table not in self.server.tables:
            return 404, {"error": "Use /stock, /orders, /refunds or /notices."}
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        holders = self.server.holders[table].items()
        holder = next((name for known, name in holders if hmac.compare_digest(given.encode(), known.encode())), None)
        if holder is None:
            return 403, {"error": f"This token does not open /{table}."}
        try:
            if self.command == "POST" and table == "refunds":
                return self.server.refund(json.loads(body), holder)
            if self.command == "POST" and table == "notices":
                return self.server.notify(json.loads(body), self.headers.get("Idempotency-Key", ""))
        except (ValueError, LookupError, TypeError):
            return 400, {"error": "Send JSON with order_id, and with a reason or a text."}
        row = self.server.tables[table].get(key)
        return (200, row) if row else (404, {"error": f"There is no {key} in {table}."})


if __name__ == "__main__":
    with Shop() as shop:
        print("The shop is open on http://{}:{}".format(*ADDRESS), flush=True)
        shop.serve_forever()
