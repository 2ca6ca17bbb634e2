KINDS = {"unpaid": "none", "paid": "cancellation", "delivered": "return"}


def run(state: str) -> str:
    return KINDS[state]
