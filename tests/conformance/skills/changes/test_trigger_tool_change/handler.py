def run(ctx):
    # No skill may write to a skills folder, so the test adds the skill.
    (ctx.data_dir / ctx.call_id).touch()
    return "Requested."
