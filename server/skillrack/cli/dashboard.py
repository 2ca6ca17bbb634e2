import secrets
import threading

import click

from skillrack.cli.options import with_source
from skillrack.config.source import ConfigSource


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@with_source()
def dashboard(source: ConfigSource, port: int, no_open: bool) -> None:
    """Open a local, read-only page of skills, calls and canaries. No skill code runs."""
    import webbrowser

    from skillrack.config.settings import Auth
    from skillrack.dashboard.app import serve
    from skillrack.dashboard.folders import Folders
    from skillrack.protocol.http import ListenError, listen

    folders, token = Folders(source), secrets.token_urlsafe(24)
    try:
        listener = listen("127.0.0.1", port, Auth())
    except ListenError as error:
        raise click.ClickException(str(error)) from None
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"

    def announce() -> None:
        click.echo(url)
        click.echo("Anyone on this machine with that address can read the call log. Ctrl-C stops.", err=True)
        if not no_open:  # In a thread, since some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    serve(folders, listener, token, announce)
