"""Search by meaning, with a real embedding model."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import huggingface_hub
import pytest
from test_search import assert_confident_only_of_plain_requests, found, write_plain

from harness import eventually, needs

MODEL = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
BY_MEANING = "will it rain in Oslo"


@pytest.fixture(scope="session")
def model():
    try:
        paths = [huggingface_hub.hf_hub_download(MODEL, name) for name in FILES]
    except (OSError, huggingface_hub.errors.HfHubHTTPError):
        paths = []
    needs(paths, f"the model {MODEL}")
    return Path(paths[-1]).parent


@pytest.fixture
def semantic(home, model):
    write_plain(home)
    home.config(search={"semantic": True, "model": str(model)})
    home.env["HF_HUB_OFFLINE"] = "1"
    return home


async def ranked_by(session, query="weather"):
    return (await session.data("find_skills", query=query))["ranked_by"]


async def ready(session):
    async def is_ready():
        return await ranked_by(session) == "semantic"

    await eventually(is_ready)


async def comes_first(session, query, name):
    async def is_first():
        return (await found(session, query))[0][:1] == [name]

    return await eventually(is_first)


def vectors(home):
    return closing(sqlite3.connect(home.state / "vectors.sqlite", isolation_level=None))


@pytest.mark.parametrize("given", ["hub name", "relative folder"])
async def test_a_skill_is_found_by_meaning_alone(semantic, model, given):
    semantic.config()
    async with semantic.connect() as session:
        assert await found(session, BY_MEANING) == ([], False)
    if given == "hub name":
        semantic.env["HF_HUB_CACHE"] = str(model.parents[2])
        semantic.config(search={"semantic": True})
    else:
        shutil.copytree(model, semantic.path / "models/mini")
        semantic.config(search={"semantic": True, "model": "models/mini"})
    async with semantic.connect() as session:
        await ready(session)
        assert (await found(session, BY_MEANING))[0][0] == "weather"


@pytest.mark.parametrize("count", [3, 8])
async def test_a_small_catalog_is_confident_only_of_plain_requests(semantic, count):
    shutil.rmtree(semantic.skills)
    names = write_plain(semantic, count)
    async with semantic.connect() as session:
        await ready(session)
        await assert_confident_only_of_plain_requests(session, names)


async def test_two_skills_alone_are_told_apart_only_when_the_request_does(semantic):
    shutil.rmtree(semantic.skills)
    semantic.skill("train", description="Book a ticket by rail.")
    semantic.skill("plane", description="Book a ticket by air.")
    async with semantic.connect() as session:
        await ready(session)
        assert not (await found(session, "book a ticket"))[1]
        assert await found(session, "book a flight", limit=1) == (["plane"], True)


async def test_priority_lifts_a_near_equal_and_not_a_poor_match(semantic):
    semantic.skill("weather_report", description="Get the weather forecast for any city.")
    semantic.skill("harvest", description="Forecast the grain harvest.", priority=9)
    async with semantic.connect() as session:
        await ready(session)
        assert (await found(session, "weather forecast for a city"))[0][:2] == ["weather", "weather_report"]
        semantic.skill("weather_report", description="Get the weather forecast for any city.", priority=1)
        await comes_first(session, "weather forecast for a city", "weather_report")


async def test_keywords_answer_while_vectors_are_built(semantic):
    semantic.state.mkdir(mode=0o700)
    with vectors(semantic) as lock:
        lock.execute("BEGIN EXCLUSIVE")  # Holds the build back.
        async with semantic.connect() as session:
            assert await ranked_by(session) == "keywords"
            assert await found(session, "forecast") == (["weather"], True)
            lock.execute("ROLLBACK")
            await ready(session)


def test_vectors_are_read_back_from_disk(semantic):
    def similarities():
        cards = semantic.cli_json("find", "weather order")["skills"]
        return {card["name"]: card["reasons"]["similarity"] for card in cards}

    first = similarities()
    assert first == similarities() and first["weather"] != first["order_status"]
    with vectors(semantic) as cache:
        cache.execute("UPDATE vectors SET vector = (SELECT max(vector) FROM vectors)")
    assert len(set(similarities().values())) == 1


async def test_vectors_follow_edits_and_the_config(semantic):
    async with semantic.connect() as session:
        await ready(session)
        semantic.skill("helper", description="Recipes for cooking dinner.")
        assert await comes_first(session, "how long to bake lasagna", "helper")
        semantic.skill("helper", description="Veterinary advice for pets.")
        assert await comes_first(session, "my puppy is sick", "helper")
        shutil.rmtree(semantic.skills / "helper")
        assert "helper" not in (await found(session, "my puppy is sick"))[0]
        semantic.config()
        assert await ranked_by(session) == "keywords"


async def test_an_english_model_leaves_chinese_to_keywords(semantic):
    async with semantic.connect() as session:
        await ready(session)
        for query in ("我的快递到哪了", "我的 DHL 快遞到哪了"):
            assert await ranked_by(session, query) == "keywords"
            assert await found(session, query) == (["parcel"], True)
        for query in ("\0", "🙂", "weather " * 5000):
            assert "confident" in await session.data("find_skills", query=query)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("./missing", "there is no folder"),
        ("work", "it has no onnx/model_quantized.onnx"),
        ("damaged", "Protobuf"),
        ("nobody/nothing", "the hub did not give it"),
    ],
)
async def test_a_bad_model_is_logged_once_and_keywords_answer(semantic, model, name, cause):
    for file in FILES:
        semantic.write(f"damaged/{file}", "Not a model.")
    semantic.config(search={"semantic": True, "model": name})
    async with semantic.connect() as session:
        await eventually(lambda: "Semantic search is off" in semantic.stderr)
        semantic.skill("tides", description="Tide tables.")
        assert await found(session, "tides") == (["tides"], True)
        assert await ranked_by(session) == "keywords"
        semantic.config(search={"semantic": True, "model": str(model)})
        await ready(session)
    [line] = [line for line in semantic.stderr.splitlines() if "Semantic search is off" in line]
    assert f"the model {name} cannot be used" in line and cause in line
    assert "Traceback" not in semantic.stderr


def test_a_damaged_cache_is_named(semantic):
    semantic.write("state/vectors.sqlite", "Not a database. " * 100)
    done = semantic.cli("find", "forecast")
    assert "vectors.sqlite" in done.stderr and "safe to delete" in done.stderr
    assert done.stdout.startswith("1. weather")


def test_a_missing_library_is_named_with_a_command_that_installs_it(semantic):
    semantic.write("hidden/numpy.py", "raise ImportError(name='numpy')")
    semantic.env["PYTHONPATH"] = str(semantic.path / "hidden")
    stderr = semantic.cli("find", "tides").stderr
    assert "it needs numpy" in stderr
    assert "uv tool install '.[semantic]'" in stderr
