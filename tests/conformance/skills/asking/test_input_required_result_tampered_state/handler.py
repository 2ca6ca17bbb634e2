def run():
    return "Confirmed."
