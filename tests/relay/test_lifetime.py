"""Whose a placeholder is, and what a change to its secret does. These hold with or without a sandbox."""

import httpx
import pytest

from guarded_hosts import TOKEN, api, bound, evaluator, trust_the_api
from harness import eventually, is_gone

WHO = "result = [os.getpid(), token[::-1]]"


@pytest.fixture
def site(home):
    trust_the_api(home)
    with api() as server:
        yield server


async def fetch(session, site, skill="a", headers="auth"):
    code = f"result = urllib.request.urlopen(urllib.request.Request('{site.url}', headers={headers})).read().decode()"
    return await session.data(skill, code=code)


async def test_a_placeholder_lasts_as_long_as_its_worker_and_is_useless_in_another(home, site):
    grants = {name: evaluator(home, [site.address], name) for name in "ab"}
    home.config(secrets=bound([site.address]), grants=grants)
    async with home.connect() as session:
        placeholder = await session.data("a", code="result = token")
        borrowed = repr({"Authorization": f"Bearer {placeholder}"})
        assert [await fetch(session, site, name, borrowed) for name in "aba"] == ["welcome", "stranger", "welcome"]
        await session.error("a", code="os._exit(1)")
        assert [await fetch(session, site, "a", headers) for headers in (borrowed, "auth")] == ["stranger", "welcome"]


async def test_a_new_value_new_hosts_and_a_first_binding_each_end_the_worker(home, site):
    grants = {"a": evaluator(home, [site.address])}
    home.config(secrets={"TOKEN": "file:token"}, grants=grants)
    async with home.connect() as session:

        async def ends_the_worker(change):
            pid, _ = await session.data("a", code=WHO)
            change()
            await eventually(lambda: is_gone(pid))

        assert (await session.data("a", code=WHO))[1] == TOKEN[::-1]  # This is what a binding prevents.
        await ends_the_worker(lambda: home.config(secrets=bound([site.address]), grants=grants))
        assert (await session.data("a", code=WHO))[1][::-1].startswith("skillrack_placeholder_")
        assert await fetch(session, site) == "welcome"

        site.token = "the-second-token"
        await ends_the_worker(lambda: home.write("token", site.token))
        assert await fetch(session, site) == "welcome"

        for secrets in (bound([site.address], headers=["X-Key"]), bound(["other.localhost:443"])):
            await ends_the_worker(lambda secrets=secrets: home.config(secrets=secrets, grants=grants))
            assert await fetch(session, site) == "stranger"

        home.write("token", "two\nlines")
        error = await session.error("a", code=WHO)
        assert (error["code"], "no header can carry it" in error["message"]) == ("unavailable", True)


async def test_with_no_sandbox_the_value_still_needs_the_host_grant_and_the_proxy_serves_only_its_worker(home, site):
    with api() as ungranted:
        secrets = bound([site.address, ungranted.address])
        home.config(sandbox="off", secrets=secrets, grants={"a": evaluator(home, [site.address])})
        async with home.connect() as session:
            assert [await fetch(session, server) for server in (site, ungranted)] == ["welcome", "stranger"]
            proxy = await session.data("a", code="result = os.environ['HTTPS_PROXY']")
            with pytest.raises(httpx.ProxyError, match="407"):
                httpx.get(site.url, proxy="http://" + proxy.partition("@")[2])


async def test_a_skill_with_plain_secrets_gets_no_proxy_and_no_authority(home, site):
    home.config(sandbox="off", secrets={"TOKEN": "file:token"}, grants={"a": evaluator(home, [site.address])})
    async with home.connect() as session:
        code = "result = [os.environ.get('HTTPS_PROXY'), os.listdir()]"
        assert await session.data("a", code=code) == [None, [".wgetrc"]]
