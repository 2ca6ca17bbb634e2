"""`skillrack dashboard`: serves the web page on this machine, and opens it in a browser."""

import secrets
import threading

import click

from skillrack.cli.options import config_options
from skillrack.config.source import ConfigSource

_HOST = "127.0.0.1"


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--no-open", is_flag=True, help="Print the address, and open no browser.")
@click.option("--approve", is_flag=True, help="Let the page approve and deny calls. Otherwise it is read-only.")
@config_options()
def dashboard(source: ConfigSource, port: int, no_open: bool, approve: bool) -> None:
    """Open a local page of skills, calls, canaries and approvals. No skill code runs."""
    import webbrowser

    from skillrack.config.settings import Auth
    from skillrack.dashboard.app import serve
    from skillrack.dashboard.folders import Folders
    from skillrack.protocol.http import ListenError, listen

    folders = Folders(source)  # The page's view of the config and the skills folders.
    try:
        listener = listen(_HOST, port, auth=Auth())
    except ListenError as error:
        raise click.ClickException(str(error)) from None
    bound_port = listener.getsockname()[1]
    # The token in the address is the page's only password.
    token = secrets.token_urlsafe(24)
    url = f"http://{_HOST}:{bound_port}/{token}/"

    def announce() -> None:
        click.echo(url)
        power = "read the call log and approve calls" if approve else "read the call log"
        click.echo(f"Anyone on this machine with that address can {power}. Ctrl-C stops.", err=True)
        if not no_open:
            # In a thread, since some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    serve(folders, listener, token, announce, can_decide=approve)
