"""Each kind of skill and each usual client uses a host-bound secret, by each way that a worker reaches the network."""

import base64
import shutil
import subprocess
import sys

import psutil
import pytest

from agent_skills import guide, skill_md
from guarded_hosts import TOKEN, api, bound, evaluator, trust_the_api
from harness import needs, needs_sandbox
from platforms.test_network import LISTENER_TAKEN

PYTHON_CLIENTS = {
    "urllib": "result = urllib.request.urlopen(urllib.request.Request('URL', headers=auth)).read().decode()",
    "requests": "import requests; result = requests.get('URL', headers=auth).text",
    "httpx": "import httpx; result = httpx.get('URL', headers=auth).text",
}
SCRIPTS = {
    "get.mjs": """const headers = {Authorization: `Bearer ${process.env.TOKEN}`};
console.log(await (await fetch(process.argv[2], {headers})).text())""",
    "get.py": """import os, sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read().decode())""",
    "Get.java": """class Get { public static void main(String[] url) throws Exception {
        var connection = java.net.URI.create(url[0]).toURL().openConnection();
        connection.setRequestProperty("Authorization", "Bearer " + System.getenv("TOKEN"));
        connection.getInputStream().transferTo(System.out); } }""",
}
COMMANDS = {
    "curl": 'curl -fsS -H "Authorization: Bearer $TOKEN" URL',
    "wget": 'wget -qO- --header "Authorization: Bearer $TOKEN" URL',
    "node": "node $SKILL_DIR/get.mjs URL",
}


@pytest.fixture(autouse=True)
def _on_linux(home):
    needs_sandbox()
    trust_the_api(home)


def node_follows_proxies():
    return "--use-env-proxy" in subprocess.check_output(["node", "--help"], text=True)


async def printed(session, skill="shell", **arguments):
    data = await session.data(skill, **arguments)
    assert data["exit_code"] == 0, data
    return data["stdout"].strip()


@pytest.mark.parametrize("way", ["broker", "proxy", "no sandbox"])
async def test_the_bound_host_gets_the_value_and_another_granted_host_the_placeholder(home, way):
    for program in COMMANDS:
        needs(shutil.which(program), program)
    commands = dict(COMMANDS)
    if way != "broker" and not node_follows_proxies():
        del commands["node"]
    if way == "proxy":
        home.command = [sys.executable, "-c", LISTENER_TAKEN]
    with api() as secure, api(plain=True) as plain, api() as other:
        named = f"api.shop.localhost:{secure.server_port}"
        asks = evaluator(home, [secure.address, named, plain.address, other.address])
        guide(home, "shell", skill_md("shell"), SCRIPTS)
        guide(home, "scripts", skill_md("scripts"), SCRIPTS)
        home.config(
            sandbox="off" if way == "no sandbox" else "auto",
            secrets=bound([secure.address, f"*.shop.localhost:{secure.server_port}", plain.address]),
            grants={
                "a": asks,
                "shell": {"shell": "unconfined", **asks},
                "scripts": {"scripts": True, "direct": True, **asks},
            },
        )
        answers = {secure.url: "welcome", f"https://{named}": "welcome", plain.url: "welcome", other.url: "stranger"}
        async with home.connect() as session:
            for url, answer in answers.items():
                for client, code in PYTHON_CLIENTS.items():
                    assert await session.data("a", code=code.replace("URL", url)) == answer, (client, url)
                for client, command in commands.items():
                    assert await printed(session, command=command.replace("URL", url)) == answer, (client, url)
            assert await printed(session, "scripts", script="get.py", args=[secure.url]) == "welcome"
            placeholders = {
                await session.data("a", code="result = token"),
                await printed(session, command="echo $TOKEN"),
            }
        assert {headers["Authorization"].removeprefix("Bearer ") for headers in other.seen} == placeholders
        assert len(placeholders) == 2 and TOKEN not in placeholders
    assert ("gets an HTTP proxy" in home.stderr) == (way == "proxy")


async def test_java_git_and_a_client_that_ignores_proxies_reach_the_host(home):
    for program in ("java", "git"):
        needs(shutil.which(program), program)
    with api() as site:
        asks = evaluator(home, [site.address])
        guide(home, "shell", skill_md("shell"), SCRIPTS)
        grants = {"a": asks, "shell": {"shell": True, "programs": ["java"], **asks}}
        home.config(secrets=bound([site.address]), grants=grants)
        async with home.connect() as session:
            assert "$TOKEN is a placeholder. It becomes the real secret in the Authorization" in str(
                await session.data("shell")
            )
            assert await printed(session, command=f"java $SKILL_DIR/Get.java {site.url}") == "welcome"
            await session.data("shell", command=f'git -c http.extraHeader="Authorization: $TOKEN" ls-remote {site.url}')
            assert site.seen[-1]["Authorization"] == TOKEN
            code = f"""
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT  # The default from Python 3.13.
connection = http.client.HTTPSConnection("{site.address}", context=context)
connection.request("GET", "/", headers=auth)
result = connection.getresponse().read().decode()"""
            assert await session.data("a", code=code) == "welcome"


def memory_of(pid):
    """All that a process has written to, and its environment."""
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in maps:
            span, permissions, *_ = line.split()
            if permissions.startswith("rw"):
                start, end = (int(edge, 16) for edge in span.split("-"))
                memory.seek(start)
                yield memory.read(end - start)
    yield str(psutil.Process(pid).environ()).encode()


async def test_the_value_is_in_no_workers_memory_or_files_and_no_key_is_on_the_disk(home):
    (home.path / "temp").mkdir()
    home.env["TMPDIR"] = str(home.path / "temp")
    home.env["FROM_THE_SERVER"] = TOKEN
    with api() as site:
        secrets = bound([site.address], source="env:FROM_THE_SERVER")
        home.config(secrets=secrets, grants={"a": evaluator(home, [site.address])})
        code = f"""
import builtins, httpx
builtins.kept = [httpx.get("{site.url}/echo/" + form, headers=auth) for form in ("plain", "base64", "gzip")]
result = [os.getpid(), token]"""
        async with home.connect() as session:
            pid, placeholder = await session.data("a", code=code)
            memory = b"".join(memory_of(pid))
            folders = (home.state, home.path / "temp")
            files = b"".join(file.read_bytes() for folder in folders for file in folder.rglob("*") if file.is_file())
        assert [headers["Authorization"] for headers in site.seen] == [f"Bearer {TOKEN}"] * 3
    assert placeholder.encode() in memory and b"BEGIN CERTIFICATE" in files  # So the search does find things.
    for form in (TOKEN.encode(), base64.b64encode(f"Bearer {TOKEN}".encode())):
        assert form not in memory and form not in files
    assert b"PRIVATE KEY" not in files


@pytest.mark.parametrize("way", ["broker", "proxy"])
async def test_an_unbound_name_at_the_same_address_is_not_intercepted(home, way):
    if way == "proxy":
        home.command = [sys.executable, "-c", LISTENER_TAKEN]
    with api() as site, api(plain=True) as plain:
        ours = [f"api.shop.localhost:{server.server_port}" for server in (site, plain)]
        theirs = [f"other.localhost:{server.server_port}" for server in (site, plain)]
        home.config(secrets=bound(ours), grants={"a": evaluator(home, ours + theirs)})
        code = """
import httpx
with httpx.stream("GET", "URL", headers={**auth, "Range": "bytes=0-"}) as response:
    tls = response.extensions["network_stream"].get_extra_info("ssl_object")
    result = [tls and "skillrack" in str(tls.getpeercert()["issuer"]), response.read().decode()]"""
        async with home.connect() as session:

            async def fetch(url):
                return await session.call("a", code=code.replace("URL", url))

            assert (await fetch(f"https://{ours[0]}"))["data"] == [True, "welcome"]
            assert (await fetch(f"https://{theirs[0]}"))["data"] == [False, "stranger"]
            assert (await fetch(f"http://{ours[1]}"))["data"] == [None, "welcome"]
            assert (await fetch(f"http://{theirs[1]}"))["data"] == [None, "stranger"]
            # Its address is no way round the relay.
            await fetch(plain.url)
        for server in (site, plain):
            assert [headers["Range"] for headers in server.seen] == [None, "bytes=0-"]
