import os
import subprocess
import sys

import pytest

from harness import PROJECT


@pytest.fixture
def starter(home):
    home.config_file.unlink()
    home.cli("init")
    return home


async def test_csv_query(starter):
    files = {
        "excel.csv": '\ufeffzip;"城市 ""x""";n;n\r\n\r\n01234;"上海; 浦东";1.5;\r\n99999; Köln ;2;7\r\n'.encode(),
        "gbk.csv": "城市\n上海\n".encode("gbk"),
        "report.csv": b'Report,,\nitem,price,\nA,"1,200",\nB,5,\nTotal,"1,205",\n',
        "ragged.csv": b"a,b\n1,2\n1,2,3\n",
    }
    for name, content in files.items():
        (starter.work / name).write_bytes(content)
    async with starter.connect() as session:
        sql = "SELECT region, sum(units * price) AS revenue FROM data GROUP BY 1 ORDER BY 2 DESC"
        assert await session.data("csv_query", path="sales.csv", sql=sql, max_rows=2) == {
            "columns": ["region", "revenue"],
            "rows": [["华东", 1429.5], ["North", 789.0]],
            "truncated": True,
        }
        excel = await session.data("csv_query", path="excel.csv")
        assert excel["columns"] == ["zip", '城市 "x"', "n", "n_4"]
        assert excel["rows"] == [["01234", "上海; 浦东", 1.5, None], ["99999", "Köln", 2.0, 7]]
        assert (await session.error("csv_query", path="gbk.csv"))["fields"] == ["encoding"]
        assert (await session.data("csv_query", path="gbk.csv", encoding="gb18030"))["rows"] == [["上海"]]
        assert (
            "header_line"
            in (await session.error("csv_query", path="report.csv", sql="SELECT price FROM data"))["message"]
        )
        report = await session.data("csv_query", path="report.csv", header_line=2)
        assert report["columns"] == ["item", "price"]
        assert [note[:13] for note in report["notes"]] == ["price is text", "The last row "]
        assert (
            "no column" in (await session.data("csv_query", path="sales.csv", sql='SELECT "x" FROM data'))["notes"][0]
        )
        assert "line 3" in (await session.error("csv_query", path="ragged.csv"))["message"]
        assert "sales.csv" in (await session.error("csv_query", path="missing.csv"))["message"]
        assert (await session.error("csv_query", path="../skillrack.toml"))["code"] == "permission_denied"
        for sql in ("DELETE FROM data", "ATTACH 'new.db' AS other", "VACUUM INTO 'new.db'", "SELECT nothing_here"):
            assert (await session.error("csv_query", path="sales.csv", sql=sql))["fields"] == ["sql"]


async def test_text_search(starter):
    starter.write("work/notes/a.md", "\ufeffRefund policy\r\n\r\n申请退款 (refund)\r\n")
    starter.write("work/.env", "refund")
    (starter.work / "old.txt").write_bytes("退款".encode("gbk"))
    if os.name == "posix":
        (starter.work / "link.md").symlink_to(starter.write("outside.md", "refund"))
    async with starter.connect() as session:
        found = await session.data("text_search", query="refund")
        assert found["matches"] == [
            {"path": "notes/a.md", "line": 1, "text": "Refund policy"},
            {"path": "notes/a.md", "line": 3, "text": "申请退款 (refund)"},
        ]
        assert "old.txt: its encoding is not UTF-8" in found["skipped"]
        assert len((await session.data("text_search", query="policy$", regex=True, glob="*.MD"))["matches"]) == 1
        assert (await session.data("text_search", query="refund", max_results=1))["truncated"]
        assert (await session.error("text_search", query="(", regex=True))["fields"] == ["query"]
        assert (await session.error("text_search", query="x", path=".."))["code"] == "permission_denied"


async def test_time_convert(starter):
    async with starter.connect() as session:

        async def convert(time, **zones):
            envelope = await session.call("time_convert", time=time, **{"to_zone": "Asia/Shanghai", **zones})
            return envelope.get("data") or envelope["error"]

        assert (await convert("2026-03-02 9:00", from_zone="new york"))["time"] == "2026-03-02T22:00:00+08:00"
        assert (await convert("2026-07-02T09:00", from_zone="America/New_York"))["time"] == "2026-07-02T21:00:00+08:00"
        assert (await convert("23:00Z"))["time"].endswith("T07:00:00+08:00")
        assert "twice" in (await convert("2026-11-01 01:30", from_zone="New_York"))["note"]
        assert "skip" in (await convert("2026-03-08 02:30", from_zone="New_York"))["message"]
        assert (await convert("09:00"))["code"] == "needs_input"
        assert "Europe/Berlin" in (await convert(None, to_zone="Berlinn"))["message"]


def test_the_hot_add_example(home):
    printed = subprocess.check_output([sys.executable, PROJECT / "examples/hot_add.py"], env=home.env, encoding="utf-8")
    assert '"rows": [[229]]' in printed
    assert printed.endswith("[skill:greet@0.0.0]\nHello, Ada!\n")
