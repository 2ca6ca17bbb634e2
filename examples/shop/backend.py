"""A small shop on 127.0.0.1:8765. One token reads stock and orders; another handles refunds. Data lives in memory."""

import hmac
import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

ADDRESS = ("127.0.0.1", 8765)
Reply = tuple[int, dict[str, Any]]


def token(name: str) -> str:
    """Made at the first start, where skillrack.toml looks for it."""
    file = Path(__file__).parent / "secrets" / name
    if not file.exists():
        file.parent.mkdir(mode=0o700, exist_ok=True)
        with open(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600), "w") as out:
            out.write(secrets.token_urlsafe())
    return file.read_text().strip()


class Shop(HTTPServer):
    def __init__(self) -> None:
        read, refund = token("read"), token("refund")
        self.tokens = {"stock": read, "orders": read, "refunds": refund}
        self.tables: dict[str, dict[str, dict[str, Any]]] = {
            "stock": {
                "S-1": {"sku_id": "S-1", "name": "Kettle", "in_stock": 14},
                "S-2": {"sku_id": "S-2", "name": "紫砂茶壶", "in_stock": 0},
            },
            "orders": {
                "A-1001": {"order_id": "A-1001", "sku_id": "S-1", "total": 24.5, "state": "delivered"},
                "A-1002": {"order_id": "A-1002", "sku_id": "S-2", "total": 18.0, "state": "paid"},
                "A-1003": {"order_id": "A-1003", "sku_id": "S-1", "total": 49.0, "state": "unpaid"},
            },
            "refunds": {},
        }
        super().__init__(ADDRESS, Handler)

    def refund(self, order_id: str, reason: str) -> Reply:
        order, refunds = self.tables["orders"].get(order_id), self.tables["refunds"]
        if order is None:
            return 404, {"error": f"There is no order {order_id}."}
        if order["state"] == "unpaid":
            return 409, {"error": f"Order {order_id} is unpaid, so there is nothing to refund."}
        # Like many real ones, this back end pays each time that it is asked.
        refund_id = order_id.replace("A-", "R-")
        while refund_id in refunds:
            refund_id += "-again"
        print(f"Paid {order['total']} for {order_id}", flush=True)
        refund = {"refund_id": refund_id, "order_id": order_id, "amount": order["total"], "reason": reason}
        refunds[refund_id] = {**refund, "state": "under review"}
        return 200, refunds[refund_id]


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
            return 404, {"error": "Use /stock, /orders or /refunds."}
        given = self.headers.get("Authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(given.encode(), self.server.tokens[table].encode()):
            return 403, {"error": f"This token does not open /{table}."}
        if self.command == "POST" and table == "refunds":
            try:
                request = json.loads(body)
                return self.server.refund(str(request["order_id"]), str(request["reason"]))
            except (ValueError, LookupError, TypeError):
                return 400, {"error": "Send JSON with order_id and reason."}
        row = self.server.tables[table].get(key)
        return (200, row) if row else (404, {"error": f"There is no {key} in {table}."})


if __name__ == "__main__":
    with Shop() as shop:
        print("The shop is open on http://{}:{}".format(*ADDRESS), flush=True)
        shop.serve_forever()
