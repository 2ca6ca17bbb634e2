import os


def run() -> None:
    os._exit(1)
