def run():
    return "Still connected."
