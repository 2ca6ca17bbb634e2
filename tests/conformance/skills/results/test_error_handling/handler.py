def run():
    raise RuntimeError("This skill always fails.")
