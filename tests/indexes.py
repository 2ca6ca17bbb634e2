"""A package index for uv and a registry for npm, both on one loopback server."""

import io
import json
import tarfile
import zipfile
from contextlib import contextmanager

from servers import web


def wheel(name, version, requires=None, **files):
    info, buffer = f"{name}-{version}.dist-info", io.BytesIO()
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    contents = {
        f"{name}.py": f"VERSION = {version!r}",
        f"{info}/METADATA": metadata + (f"Requires-Dist: {requires}\n" if requires else ""),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **files,
    }
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in contents.items():
            archive.writestr(path, text)
        archive.writestr(f"{info}/RECORD", "".join(f"{path},,\n" for path in (*contents, f"{info}/RECORD")))
    return f"{name}-{version}-py3-none-any.whl", buffer.getvalue()


def tarball(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@contextmanager
def package_server(tls=None):
    """`.publish` takes a wheel, and `.publish_npm` a module. `.settings` is the config's [dependencies]."""
    with web(tls=tls) as server:
        site = f"https://{server.address}" if tls else f"http://{server.address}"

        def publish(file, content):
            page = f"/simple/{file.partition('-')[0]}/"
            server.pages[f"/files/{file}"] = content
            server.pages[page] = server.pages.get(page, b"") + f'<a href="/files/{file}">{file}</a>'.encode()

        def publish_npm(name, code, **keys):
            manifest = {"name": name, "version": "1.0.0", **keys}
            files = {"package/package.json": json.dumps(manifest), "package/index.js": code}
            server.pages[f"/npm/{name}.tgz"] = tarball(files)
            version = {**manifest, "dist": {"tarball": f"{site}/npm/{name}.tgz"}}
            page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
            server.pages[f"/npm/{name}"] = json.dumps(page).encode()

        server.publish = publish
        server.publish_npm = publish_npm
        server.settings = {"index": f"{site}/simple", "npm_registry": f"{site}/npm/"}
        yield server
