def run() -> str:
    return "Deleted."
