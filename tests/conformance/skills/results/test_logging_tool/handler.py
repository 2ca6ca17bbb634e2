def run(ctx):
    ctx.log("A line for the operator.")
    return "Logged."
