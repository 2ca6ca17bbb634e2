from skillrack import File


def run():
    return File(b"A short note.", name="note.txt")
