import json
from typing import Any
from urllib.request import HTTPError, Request, urlopen

from skillrack import Context, SkillError


def run(order_id: str, text: str, ctx: Context) -> Any:
    request = Request("http://127.0.0.1:8765/notices", json.dumps({"order_id": order_id, "text": text}).encode())
    request.add_header("Authorization", f"Bearer {ctx.secret('SHOP_REFUND_TOKEN')}")
    request.add_header("Idempotency-Key", ctx.idempotency_key)  # So a step that is run again sends nothing twice.
    try:
        with urlopen(request, timeout=10) as response:
            return json.load(response)
    except HTTPError as refusal:
        raise SkillError(json.load(refusal)["error"]) from None
