"""Whichever variable names a company's certificate authority, every program trusts it, and none trusts a stranger."""

import codecs
import json
import os
import shutil
import ssl
import subprocess
import time
from pathlib import Path

import jwt
import pytest
import trustme
from cryptography.hazmat.primitives.asymmetric import ec

from agent_skills import guide, skill_md, write_files
from harness import eventually, needs, needs_sandbox, params, posix_only
from indexes import package_server, wheel
from servers import web
from skillrack.platforms import certificate_variables
from skillrack.platforms.certificate_files import CertificateReader
from skillrack.platforms.certificates import shared_certificates
from sources.repositories import git, locked, zipped
from tokens import signed_in

COMPANY, PARTNER, STRANGER = trustme.CA(), trustme.CA(), trustme.CA()
PEM = COMPANY.cert_pem.bytes()
ALL_VARIABLES = (*certificate_variables.INHERITED, "NODE_OPTIONS", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS")
FETCH = """
    import urllib.request, httpx, requests
    def run(url):
        return [urllib.request.urlopen(url).read().decode(), httpx.get(url).text, requests.get(url).text]
"""
SCRIPTS = {
    "get.mjs": "console.log(await (await fetch(process.argv[2])).text())",
    "Get.java": """class Get { public static void main(String[] url) throws Exception {
        java.net.URI.create(url[0]).toURL().openStream().transferTo(System.out); } }""",
}
COMMANDS = {
    "curl": "curl -fsS URL",
    "node": "node $SKILL_DIR/get.mjs URL",
    "git": "git ls-remote URL",
    "wget": "wget -qO- URL",
}


def tls_of(authority):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context


@pytest.fixture(autouse=True)
def _no_variables(monkeypatch):
    """It comes before `home`, which copies the environment."""
    for name in ALL_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def site():
    with web(tls=tls_of(COMPANY)) as server:
        server.url = f"https://{server.address}/"
        server.pages["/info/refs?service=git-upload-pack"] = b"0" * 40 + b"\trefs/heads/hello\n"
        server.pages["/HEAD"] = b"ref: refs/heads/hello\n"
        yield server


def with_clients(home, *servers, **grant):
    network = [server.address for server in servers]
    home.skill("python", FETCH, parameters=params(url="string"), permissions={"network": network})
    guide(home, "shell", skill_md("shell"), SCRIPTS)
    home.config(grants={"python": {"network": network}, "shell": {"shell": True, "network": network, **grant}})


async def programs_that_reach(session, url):
    reached = []
    if (await session.call("python", url=url)).get("data") == ["hello"] * 3:
        reached.append("python")
    for program, command in COMMANDS.items():
        needs(shutil.which(program), program)
        if "hello" in (await session.data("shell", command=command.replace("URL", url)))["stdout"]:
            reached.append(program)
    return reached


def trusted_by(name):
    return set(CertificateReader().certificates_at(os.environ[name], named_by=name))


@pytest.mark.parametrize(
    ("name", "value"),
    [("NODE_EXTRA_CA_CERTS", "user/公司 ca.pem"), ("SSL_CERT_FILE", "~/links/ca.crt"), ("SSL_CERT_DIR", "user/links")],
)
async def test_one_variable_reaches_every_confined_language(home, site, name, value):
    needs_sandbox()
    write_files(home.user, {"公司 ca.pem": PEM, "diary.txt": "private"})
    (home.user / "links").mkdir()
    (home.user / "links/ca.crt").symlink_to("../公司 ca.pem")
    home.env[name] = value
    with_clients(home, site)
    async with home.connect() as session:
        assert await programs_that_reach(session, site.url) == ["python", *COMMANDS]
        assert "Permission denied" in (await session.data("shell", command=f"cat {home.user}/diary.txt"))["stderr"]


async def test_no_stranger_is_trusted_and_no_key_is_shown(home, site):
    needs_sandbox()
    write_files(home.user, {"ca.pem": COMPANY.private_key_pem.bytes() + PEM})
    home.env["REQUESTS_CA_BUNDLE"] = str(home.user / "ca.pem")
    home.env |= {"NODE_TLS_REJECT_UNAUTHORIZED": "0", "GIT_SSL_NO_VERIFY": "1", "CURL_CA_BUNDLE": ""}
    with web(tls=tls_of(STRANGER)) as strange:
        with_clients(home, site, strange)
        async with home.connect() as session:
            assert await programs_that_reach(session, site.url) == ["python", *COMMANDS]
            assert await programs_that_reach(session, f"https://{strange.address}/") == []
            error = await session.error("python", url=f"https://{strange.address}/")
            assert error["code"] == "skill_error"
            assert "SSL_CERT_FILE" in error["message"]
            shown = await session.data("shell", command=f"cat $REQUESTS_CA_BUNDLE {home.user}/ca.pem")
            assert shown["stdout"] == PEM.decode()
            changed = await session.data("shell", command="echo >> $SKILLRACK_CA_BUNDLE")
            assert "Permission denied" in changed["stderr"]
        assert strange.requests == []


async def test_a_certificate_in_openssls_trusted_form_is_kept(home, site):
    needs(shutil.which("openssl"), "openssl")
    command = ["openssl", "x509", "-addtrust", "serverAuth", "-out", home.user / "ca.pem"]
    subprocess.run(command, input=PEM, check=True)
    write_files(home.user, {"partner.pem": PARTNER.cert_pem.bytes()})
    home.env |= {"SSL_CERT_FILE": str(home.user / "ca.pem"), "NODE_EXTRA_CA_CERTS": str(home.user / "partner.pem")}
    with_clients(home, site)
    async with home.connect() as session:
        assert await session.data("python", url=site.url) == ["hello"] * 3


async def test_java_gets_a_store_of_its_own(home, site):
    needs_sandbox()
    needs(shutil.which("java"), "Java")
    home.env["SSL_CERT_FILE"] = str(write_files(home.user, {"ca.pem": PEM}) / "ca.pem")
    with_clients(home, site, programs=["java"])
    async with home.connect() as session:
        data = await session.data("shell", command=f"java $SKILL_DIR/Get.java {site.url}")
        assert data["stdout"] == "hello", data


async def test_packages_come_from_a_company_index(home):
    needs(shutil.which("npm"), "Node.js")
    home.env["CURL_CA_BUNDLE"] = "user/ca.pem"
    for scope in ("user", "global"):  # A `cafile` in one of these would win.
        home.env[f"npm_config_{scope}config"] = str(home.user / f"{scope}.npmrc")
    write_files(home.user, {"ca.pem": PEM})
    with package_server(tls_of(COMPANY)) as index:
        index.publish(*wheel("tinylib", "1.0"))
        index.publish_npm("tiny", "")
        home.config(dependencies=index.settings)
        home.skill("a", "import tinylib\ndef run(): return tinylib.VERSION", dependencies=["tinylib", "npm:tiny"])
        async with home.connect() as session:
            assert await session.data("a") == "1.0"
        assert "/npm/tiny.tgz" in index.requests


@posix_only
def test_skills_are_added_from_a_company_host_with_or_without_git(home, site):
    write_files(home.user, {"ca.pem": PEM, "partner.pem": PARTNER.cert_pem.bytes()})
    site.pages["/acme/skills/archive/HEAD.zip"] = zipped({"top/two/SKILL.md": skill_md("two")})
    assert "certificate" in home.cli("add", f"{site.url}repo.git", status=1).stderr

    # The host has no repository, so git can only show that it trusts it.
    home.env |= {"NODE_EXTRA_CA_CERTS": str(home.user / "ca.pem"), "SKILLRACK_GITHUB_URL": site.url}
    assert "not found" in home.cli("add", f"{site.url}repo.git", status=1).stderr
    home.cli("add", "acme/skills", "--yes")
    assert list(locked(home)) == ["two"]

    home.env["NODE_EXTRA_CA_CERTS"] = str(home.user / "partner.pem")
    git(home.user, "config", "--file", ".gitconfig", f"http.{site.url}.sslCAInfo", "~/ca.pem")
    assert "not found" in home.cli("add", f"{site.url}repo.git", status=1).stderr


async def test_the_server_itself_reaches_a_company_login_and_collector(home, site):
    key, issuer, public = ec.generate_private_key(ec.SECP256R1()), "https://login.example", "https://rack.example/mcp"
    site.pages["/keys"] = json.dumps({"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), True)]}).encode()
    site.pages["/v1/traces"] = b""
    home.env["NODE_EXTRA_CA_CERTS"] = str(write_files(home.user, {"ca.pem": PEM}) / "ca.pem")
    home.env["OTEL_EXPORTER_OTLP_ENDPOINT"] = site.url
    home.env["OTEL_BSP_SCHEDULE_DELAY"] = "50"
    home.config(auth={"url": public, "oauth": {"issuer": issuer, "jwks_url": f"{site.url}keys"}})
    home.skill("a")
    token = jwt.encode({"iss": issuer, "aud": public, "sub": "ada", "exp": time.time() + 600}, key, "ES256")
    async with home.http() as (_, url), signed_in(url, token) as session:
        assert await session.data("a") == "ok"
        await eventually(lambda: "/v1/traces" in site.requests)


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + PEM.replace(b"\n", b"\r\n"),
        PEM.decode().encode("utf-16"),
        "# 公司根证书\n\n".encode("gbk") + PEM.strip(),
        PEM.replace(b"\n", b" \n    ") * 2,
    ],
)
def test_a_file_as_users_save_it_gives_the_same_certificate(tmp_path, monkeypatch, caplog, content):
    monkeypatch.setenv("PIP_CERT", str(write_files(tmp_path, {"ca.crt": content}) / "ca.crt"))
    with shared_certificates(str(tmp_path)):
        assert Path(os.environ["NODE_EXTRA_CA_CERTS"]).read_bytes() == PEM
    assert caplog.text == ""


def test_a_program_keeps_what_it_trusted_and_gains_all_that_is_named(tmp_path, monkeypatch):
    write_files(tmp_path, {"company.pem": PEM, "partner.pem": PARTNER.cert_pem.bytes()})
    company, partner = PEM.decode(), PARTNER.cert_pem.bytes().decode()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    system = set(CertificateReader().system_certificates)
    before = dict(os.environ)
    with shared_certificates(str(tmp_path)):
        assert os.environ["SSL_CERT_FILE"] == os.environ["NODE_EXTRA_CA_CERTS"] == str(tmp_path / "company.pem")
        assert trusted_by("REQUESTS_CA_BUNDLE") == system | {company} != {company}
        assert "npm_config_cafile" not in os.environ
    assert os.environ == before

    monkeypatch.setenv("npm_config_cafile", str(tmp_path / "partner.pem"))
    with shared_certificates(str(tmp_path)):
        assert trusted_by("SSL_CERT_FILE") == trusted_by("npm_config_cafile") == {company, partner}


@pytest.mark.parametrize(
    ("name", "value"),
    [("NODE_USE_SYSTEM_CA", "1"), ("NODE_OPTIONS", "--use-openssl-ca"), ("UV_NATIVE_TLS", "true")],
)
def test_a_switch_to_the_systems_store_holds_for_every_program(tmp_path, monkeypatch, name, value):
    needs_sandbox()  # Only Linux has its store in a file.
    with shared_certificates(str(tmp_path)):
        assert os.environ.keys().isdisjoint(ALL_VARIABLES)
    monkeypatch.setenv(name, value)
    with shared_certificates(str(tmp_path)):
        system = set(CertificateReader().system_certificates)
        assert trusted_by("REQUESTS_CA_BUNDLE") == trusted_by("NODE_EXTRA_CA_CERTS") == system


async def test_a_file_that_cannot_be_used_is_named_and_spoils_no_other(home, site):
    damaged = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    write_files(home.user, {"ca.cer": ssl.PEM_cert_to_DER_cert(PEM.decode()), "some.pem": damaged + PEM})
    home.env |= {"SSL_CERT_FILE": "gone.pem", "DENO_CERT": "user/ca.cer", "AWS_CA_BUNDLE": "user/some.pem"}
    with_clients(home, site)
    async with home.connect() as session:
        assert await session.data("python", url=site.url) == ["hello"] * 3
    assert f"SSL_CERT_FILE names {home.path / 'gone.pem'}, which cannot be read: No such file" in home.stderr
    assert "ca.cer, which holds no PEM certificate. If it is a binary .cer file, convert it" in home.stderr
    assert "some.pem, in which a certificate is damaged" in home.stderr


def test_install_says_that_a_client_needs_the_variable_too(home):
    assert "company network" not in home.cli("install", "cursor", "--name", "first").stdout
    home.env["NODE_EXTRA_CA_CERTS"] = "ca.pem"
    assert "may not pass on NODE_EXTRA_CA_CERTS." in home.cli("install", "cursor").stdout
