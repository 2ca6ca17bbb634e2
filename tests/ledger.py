"""Skills that write each of their effects to a ledger outside the rack, and can be held up in the middle."""

from harness import eventually, params

ANY = {"default": None}
ACT = """
    import os, time
    from skillrack import SkillError
    def run(what, ctx, then=None):
        if then == "decline":
            raise SkillError("Not today.")
        with open(ctx.workspace / "ledger", "a") as ledger:
            ledger.write(f"{what} {ctx.idempotency_key}\\n")
        ctx.progress(1, 2, "written")
        while (ctx.workspace / f"hold-{what}").exists():
            time.sleep(0.02)
        if then == "raise":
            raise OSError("The line went dead.")
        if then == "exit":
            os._exit(1)
        return f"did {what}"
"""
GRANTS = {"*": {"write": ["${workspace}"]}}


def acting_skill(home, name="act", /, **manifest):
    """A skill whose effect is a line in the ledger. Give the config `GRANTS`."""
    parameters = params(what={"type": ["string", "number"]}, then=ANY)
    return home.skill(name, ACT, parameters=parameters, permissions={"write": ["${workspace}"]}, **manifest)


def act(what, skill="act", then=None, **keys):
    """A workflow's step."""
    return {"id": what, "skill": skill, "with": {"what": what, "then": then}, **keys}


def entries(home):
    """Each effect so far, with its idempotency key."""
    file = home.work / "ledger"
    return [line.split() for line in file.read_text().splitlines()] if file.exists() else []


def effects(home):
    return sorted(what for what, _ in entries(home))


def hold(home, *whats):
    for what in whats:
        (home.work / f"hold-{what}").touch()


def release(home):
    for file in home.work.glob("hold-*"):
        file.unlink()


async def until_written(home, *whats):
    await eventually(lambda: set(whats) <= set(effects(home)))


async def ending_of(session, call_id):
    async def has_ended():
        answer = await session.call("run_skill", name="rack.get_result", arguments={"call_id": call_id})
        return answer["status"] != "running" and answer

    return await eventually(has_ended)
