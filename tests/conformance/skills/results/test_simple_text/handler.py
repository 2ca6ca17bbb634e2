def run():
    return "A line of text."
