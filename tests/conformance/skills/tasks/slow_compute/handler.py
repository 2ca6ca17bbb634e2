import asyncio


async def run(seconds: float, label: str) -> str:
    await asyncio.sleep(seconds)
    return f"Computed {label}"
