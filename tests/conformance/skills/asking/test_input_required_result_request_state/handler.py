def run(ok):
    return "state-ok" if ok else "Not agreed."
