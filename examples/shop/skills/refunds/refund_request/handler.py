import json
from typing import Any
from urllib.request import HTTPError, Request, urlopen

from skillrack import Context, SkillError


def run(order_id: str, reason: str, ctx: Context, amount: float | None = None) -> Any:
    body = json.dumps({"order_id": order_id, "reason": reason, "amount": amount}).encode()
    request = Request("http://127.0.0.1:8765/refunds", body)
    request.add_header("Authorization", f"Bearer {ctx.secret('SHOP_REFUND_TOKEN')}")
    try:
        with urlopen(request, timeout=10) as response:
            return json.load(response)
    except HTTPError as refusal:
        raise SkillError(json.load(refusal)["error"]) from None
