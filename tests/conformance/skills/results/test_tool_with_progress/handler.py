def run(ctx):
    for done in (0, 50, 100):
        ctx.progress(done, 100)
    return "Done."
