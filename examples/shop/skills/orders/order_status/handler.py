import json
from typing import Any
from urllib.request import HTTPError, Request, urlopen

from skillrack import Context, SkillError


def run(order_id: str, ctx: Context) -> Any:
    request = Request(f"http://127.0.0.1:8765/orders/{order_id}")
    request.add_header("Authorization", f"Bearer {ctx.secret('SHOP_READ_TOKEN')}")
    try:
        with urlopen(request, timeout=10) as response:
            return json.load(response)
    except HTTPError as refusal:
        raise SkillError(json.load(refusal)["error"]) from None
