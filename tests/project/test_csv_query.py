"""csv_query reads each value right, or its notes say what it assumed."""

import unicodedata

import pytest

from harness import PROJECT
from skillrack import SkillError
from starter import starter_rack

ALL = "SELECT * FROM data"


@pytest.fixture(scope="module")
def rack_and_workspace(tmp_path_factory):
    with starter_rack(tmp_path_factory.mktemp("csv"), "data/csv_query") as opened:
        yield opened


@pytest.fixture
def ask(rack_and_workspace):
    rack, workspace = rack_and_workspace

    def ask(content, sql=ALL, *, file="t.csv", **arguments):
        (workspace / file).write_bytes(content if isinstance(content, bytes) else content.encode())
        return rack.call("csv_query", {"path": file, "sql": sql, **arguments})

    return ask


def column(*cells, name="x", delimiter=","):
    """A file with these cells in its second column."""
    return f"row{delimiter}{name}\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)


def values(result):
    return [row[-1] for row in result["rows"]]


def notes(result):
    return " ".join(result.get("notes", []))


def refusal(ask, *arguments, **keywords):
    with pytest.raises(SkillError) as caught:
        ask(*arguments, **keywords)
    assert caught.value.code == "invalid_arguments"
    return caught.value


def test_a_clean_file_has_no_notes(ask):
    sales = (PROJECT / "work/sales.csv").read_bytes()
    assert ask(sales, "SELECT * FROM data WHERE price > 10 ORDER BY date LIMIT 1") == {
        "columns": ["date", "region", "product", "units", "price"],
        "rows": [["2026-01-05", "North", "Kettle", 12, 24.5]],
        "truncated": False,
    }
    people = 'id,name,address,2024,delta,p\n1,"Lee, Ann",12 Main Street,3.50,+5,1e-120\n2,Bo,Elm Road 4,12.00,-3,2.5E3'
    result = ask(people)
    assert result["rows"][1] == [2, "Bo", "Elm Road 4", 12.0, -3, 2500.0]
    assert "notes" not in result


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.50", "7"], [1234.5, 7]),
        (["1.234,50", "7"], [1234.5, 7]),
        (["1.234.567", "1.500"], [1234567, 1500]),
        (["1,234,567", "1,500"], [1234567, 1500]),
        (["3,50", "1,500", "0,125"], [3.5, 1.5, 0.125]),
        (["1 234,5", "1\u00a0000", "2\u202f000"], [1234.5, 1000, 2000]),
        (["1'234.50", "1’000", "5.–"], [1234.5, 1000, 5]),
        (["12,34,567.5", "1,00,000"], [1234567.5, 100000]),
        (["１２３", "４．５", "１，２００"], [123, 4.5, 1200]),
        (["١٢٣", "١٬٢٣٤٫٥"], [123, 1234.5]),
        (["(1,200.50)", "5-", "−3", "\u200e-4"], [-1200.5, -5, -3, -4]),
        (["$5", "-$1,200.25", "($3)", "$-2", "4"], [5, -1200.25, -3, -2, 4]),
        (["3,50 €", "1.200 €", "5,- €"], [3.5, 1200, 5]),
        (["￥1,200.00", "¥5", "8元"], [1200, 5, 8]),
        (["Rs.500", "Rs. 20"], [500, 20]),
        (["1.1万", "3亿", "5000", "2千元"], [11000, 300000000, 5000, 2000]),
        (["12%", "7.5 %", "0"], [12, 7.5, 0]),
        (["1,5E+03", "2"], [1500, 2]),
    ],
)
@pytest.mark.parametrize("delimiter", ",;")
def test_numbers_of_each_locale_are_read_and_noted(ask, cells, expected, delimiter):
    result = ask(column(*cells, delimiter=delimiter))
    assert values(result) == expected
    assert "was read as numbers" in notes(result)
    assert "decimal_mark" not in notes(result)


@pytest.mark.parametrize(
    ("content", "total", "other_mark", "other_total"),
    [
        ("Ort;x\nKöln;1.500\nBonn;800\n", 2300, ".", 801.5),
        ("Ort;x\nKöln;1,500\nBonn;800\n", 801.5, ".", 2300),
        ("Ort,x\nKöln,1.500\nBonn,800\n", 801.5, ",", 2300),
        ('Ort,x\nKöln,"1,500"\nBonn,800\n', 2300, ",", 801.5),
        ("Preis\tx\n3,50\t1.500\n4\t800\n", 2300, ".", 801.5),
        ("price;x\n3.75;1.500\n4;800\n", 801.5, ",", 2300),
        ("version;x\n3.7;1.500\n4;800\n", 2300, ".", 801.5),
        ("x\n1.500\n800\n", 801.5, ",", 2300),
    ],
)
def test_an_open_decimal_mark_is_noted_and_can_be_set(ask, content, total, other_mark, other_total):
    sql = "SELECT sum(x) FROM data"
    assumed = ask(content, sql)
    assert values(assumed) == [total]
    assert f'pass `decimal_mark` "{other_mark}"' in notes(assumed)
    told = ask(content, sql, decimal_mark=other_mark)
    assert values(told) == [other_total]
    assert "decimal_mark" not in notes(told)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("x", ["+4930123456"]),
        ("x", ["12E3"]),
        ("x", ["1.10"]),
        ("x", ["+4930123456", "12E3", "1.10"]),
        ("x", ["1.9", "1.10", "1.1"]),
        ("x", ["2024.9", "2024.10"]),
        ("月份", ["2024.09", "2024.10"]),
        ("x", ["+49", "+1"]),
        ("x", ["+49 301 234 567"]),
        ("x", ["007", "12"]),
        ("x", ["００７"]),
        ("x", ["110101199003074518", "5"]),
        ("x", ["1.10101E+17"]),
        ("x", ["192.168.100.200"]),
        ("Version", ["3.100", "3.200"]),
        ("release", ["1.9", "1.11", "2"]),
        ("Order No.", ["100.20", "7"]),
        ("partNumber", ["1,234", "1.5E3"]),
        ("科目编码", ["1001.10", "1001.01"]),
        ("phone", ["555 123 456"]),
    ],
)
def test_codes_stay_as_typed(ask, name, cells):
    result = ask(column(*cells, name=name))
    assert values(result) == cells
    assert "code" in notes(result)


def test_what_may_be_a_code_still_sorts_and_adds_up_as_numbers(ask):
    content = column("10.50", "9.20", "2.25")
    assert values(ask(content, "SELECT x FROM data WHERE x > 3 ORDER BY x")) == ["9.20", "10.50"]
    assert values(ask(content, "SELECT sum(x) FROM data")) == [pytest.approx(21.95)]
    assert values(ask(content, "SELECT max(x) > 11 FROM data")) == [0]
    assert values(ask(content, "WITH t AS (SELECT x AS y FROM data) SELECT max(y) < 100 FROM t")) == [1]
    assert values(ask(column("9.50", "10.25", "9.5"), "SELECT x FROM data WHERE x > 10")) == ["10.25"]
    assert values(ask(column("9.50", "120.10", name="Savings account"))) == [9.5, 120.1]
    assert values(ask(column("1.1", "1.10"), "SELECT count(DISTINCT x) FROM data")) == [2]
    assert values(ask(column("1.10", name="unit_price"))) == [1.1]


@pytest.mark.parametrize(
    ("cells", "expression", "expected"),
    [
        (["1.234,50", "3,50"], "CAST(replace(replace(x, '.', ''), ',', '.') AS REAL)", [1234.5, 3.5]),
        (["$15", "$2.50"], "CAST(substr(data.[x], 2) AS REAL)", [15, 2.5]),
        (["12%"], 'trim("x")', ["12%"]),
        (["5 €", "7"], "x LIKE '%€'", [1, 0]),
        (["31.01.2024"], "substr(x, 7)", ["2024"]),
    ],
)
def test_a_query_that_cleans_a_column_gets_it_as_typed(ask, cells, expression, expected):
    assert values(ask(column(*cells), f"SELECT {expression} FROM data")) == expected


@pytest.mark.parametrize("word", ["NA", "n/a", "NULL", "NaN", "-", "—", "#N/A", "#DIV/0!", "无", "\\N"])
def test_a_word_for_no_value_is_null_among_numbers_and_text_among_words(ask, word):
    numbers = ask(column("10", word, "9", "2"), "SELECT avg(x), max(x) FROM data")
    assert numbers["rows"] == [[7, 10]]
    assert f"{word!r} was read as NULL" in notes(numbers)
    words = ask(column("DE", word))
    assert values(words) == ["DE", word]
    assert "as text" in notes(words)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["5 €", "$5"], "mixes units"),
        (["12%", "0.5"], "mixes units"),
        (["1.5", "2,5"], "decimal points and decimal commas"),
        (["10", "9", "about 5"], "'about 5'"),
        (["10", "Infinity"], "'Infinity'"),
        (["12 kg", "900 g"], "'12 kg'"),
        (["5k", "1.2M"], "'5k'"),
        (["约30件", "5件"], "'约30件'"),
        (["10²", "3"], "'10²'"),
        (["1/2", "3/4"], "'1/2'"),
        (["9:05", "10:30"], "'9:05'"),
        (["Jan 2024", "Feb 2024"], "does not sort by date"),
        (["5. März 2024"], "does not sort by date"),
        (["low", "high", "none given", "3"], "mixes words and numbers"),
    ],
)
def test_a_column_that_is_not_all_numbers_is_text_with_a_note(ask, cells, expected):
    result = ask(column(*cells), "SELECT x FROM data ORDER BY x")
    assert values(result) == sorted(cells)
    assert expected in notes(result)


@pytest.mark.parametrize(
    "expression", ["sum(x)", "avg(data.x)", "2 * [x]", "sum(DISTINCT x)", "sum(CASE WHEN (1) THEN ifnull(x, 0) END)"]
)
@pytest.mark.parametrize("cell", ["three", "2024-01-31", "true"])
def test_arithmetic_on_text_is_noted(ask, expression, cell):
    assert "text" in notes(ask(column(cell), f"SELECT {expression} FROM data"))


def test_notes_are_about_the_columns_that_the_query_reads(ask):
    content = "zip,units\n01234,5\n"
    assert "notes" not in ask(content, "SELECT sum(units) FROM data")
    assert "zip is text" in notes(ask(content))
    assert "notes" not in ask("city\nBonn\n", "SELECT sum(city = 'Bonn'), sum(length(city)), max(city) FROM data")


@pytest.mark.parametrize(
    ("earlier", "later", "order"),
    [
        ("31/01/2024", "01/02/2024", "DMY"),
        ("1/31/2024", "02/01/2024", "MDY"),
        ("31.01.24", "01.02.2024", "DMY"),
        ("2024/1/31", "2024/02/01", "YMD"),
        ("2024年1月31日", "2024年02月01日", "YMD"),
        ("31-Jan-24", "1 February 2024", "DMY"),
        ("Jan 31, 2024", "Feb 1, 2024", "MDY"),
        ("1/31/2024 11:05 PM", "02/01/2024 12:30 AM", "MDY"),
        ("31/01/2024", "2024-02-01", "DMY"),
    ],
)
def test_dates_stay_as_typed_and_sort_by_the_calendar(ask, earlier, later, order):
    content = column(later, earlier)
    result = ask(content, f"SELECT date(iso_date(x, '{order}')), x FROM data ORDER BY x")
    assert result["rows"] == [["2024-01-31", earlier], ["2024-02-01", later]]
    assert f"iso_date([x], '{order}')" in notes(result)
    assert values(ask(content, "SELECT x FROM data WHERE x >= '2024-02'")) == [later]
    assert values(ask(content, "SELECT count(*) FROM data HAVING min(x) < '2024-02' AND max(x) > '2024-02'")) == [2]


def test_dates_that_could_mislead_are_noted(ask):
    assert "'DMY') or iso_date([x], 'MDY')" in notes(ask(column("01/02/2024", "02/01/2024")))
    assert "write '2024/01/01' like" in notes(ask(column("2024-01-31"), f"{ALL} WHERE x >= '2024/01/01'"))
    assert "date([x])" in notes(ask(column("2024-01-31 10:00"), f"{ALL} WHERE x <= '2024-01-31'"))
    assert "notes" not in ask(column("2024-01-31"), f"{ALL} WHERE x <= '2024-01-31'")
    assert "1899-12-30" in notes(ask(column("45366", name="order_date")))
    assert "time zones" in notes(ask(column("2024-01-31T23:00:00Z", "2024-02-01T01:00:00+08:00")))


def test_true_is_true_in_any_letter_case(ask):
    content = column("TRUE", "true", "False")
    assert ask(content, "SELECT sum(x = true), sum(x = 'false') FROM data")["rows"] == [[2, 1]]


def test_values_that_look_the_same_are_equal_or_noted(ask):
    decomposed = unicodedata.normalize("NFD", "Köln")
    assert values(ask(column("Köln", decomposed), f"SELECT count(*) FROM data WHERE x = '{decomposed}'")) == [2]
    assert "has both 'North' and 'north'" in notes(ask(column("North", "north"), "SELECT x FROM data GROUP BY x"))
    assert "'New\\xa0York'" in notes(ask(column("New\u00a0York"), "SELECT * FROM data WHERE x = 'New York'"))
    assert values(ask("unit\u00a0price\n5\n", "SELECT [unit price] FROM data")) == [5]


@pytest.mark.parametrize(
    ("expression", "is_whole"),
    [
        ("sum(done) / 2", True),
        ("done / total * 100.0", True),
        ("price + data.done / (total + 1)", True),
        ("round(done / total, 2)", True),
        ("sum(done) / 2.0", False),
        ("100.0 * done / total", False),
        ("sum(price * done) / count(*)", False),
        ("CAST(done AS REAL) / total", False),
        ("done / data.[price]", False),
    ],
)
def test_a_division_of_whole_numbers_is_noted(ask, expression, is_whole):
    result = ask("done,total,price\n7,10,1.5\n", f"SELECT {expression} FROM data WHERE price > 1.0")
    assert ("7 / 2 is 3" in notes(result)) == is_whole


def test_a_name_that_sqlite_reads_as_a_constant_is_noted(ask):
    content = "item,2024\nA,5\n"
    assert "write [2024]" in notes(ask(content, "SELECT sum(2024) FROM data"))
    assert "write [item]" in notes(ask(content, "SELECT 'item' FROM data"))
    assert "is no column" in notes(ask(content, 'SELECT "itme" FROM data'))
    assert "notes" not in ask(content, 'WITH "t" AS (SELECT "2024" AS "this year" FROM data) SELECT * FROM "t"')


@pytest.mark.parametrize(
    ("content", "columns", "first_row"),
    [
        ("Name;Preis, netto\nA;3,50\n", ["Name", "Preis, netto"], ["A", 3.5]),
        ("Name;Preis,netto\nA;3,50\n", ["Name", "Preis,netto"], ["A", 3.5]),
        ("Name, Vorname;Preis, netto\nAlt, Jo;3,50\n", ["Name, Vorname", "Preis, netto"], ["Alt, Jo", 3.5]),
        ("a,b,c\td\nx\t2\n", ["a,b,c", "d"], ["x", 2]),
        ("a|b, c\nx|y, z\n", ["a", "b, c"], ["x", "y, z"]),
        ("id,name,in|out\n1,x,y|z\n", ["id", "name", "in|out"], [1, "x", "y|z"]),
        ("id,tags\n1,a;b;c\n2,d;e;f\n", ["id", "tags"], [1, "a;b;c"]),
        ("a, b\n1, x\n", ["a", "b"], [1, "x"]),
        ("姓名，年龄\n张三，30\n", ["姓名", "年龄"], ["张三", 30]),
        ("备注\n很好，不错\n一般，还行\n", ["备注"], ["很好，不错"]),
        ("Preis\n3,50\n4,20\n", ["Preis"], [3.5]),
        ("Preis\n3,50\n-\n4,20\n", ["Preis"], [3.5]),
        ("tags\na;b\nc;d\n", ["tags"], ["a;b"]),
        ("sep=;\na,b;c\n1;2\n", ["a,b", "c"], [1, 2]),
        ('\ufeff"SEP=:"\r\na:b\r\n1:2\r\n', ["a", "b"], [1, 2]),
        ("sep=\t\ra\tb\r1\t2\r", ["a", "b"], [1, 2]),
        ("\n\na,b,\n\n1,2\n,,\n", ["a", "b"], [1, 2]),
        ("Sales report\n\na;b\n1;2\n", ["a", "b"], [1, 2]),
        ("Sales, first quarter\na,b,c\n1,2,3\n", ["a", "b", "c"], [1, 2, 3]),
        ("# made by a tool\n# on Monday\na,b\n1,2\n", ["a", "b"], [1, 2]),
        ("Account,Main\nDate,2024-01-31\n\na,b,c\n1,2,3\n", ["a", "b", "c"], [1, 2, 3]),
        ("销售报表\n地区\t销量\n华东\t5\n", ["地区", "销量"], ["华东", 5]),
    ],
)
def test_the_delimiter_and_the_header_are_found(ask, content, columns, first_row):
    result = ask(content)
    assert (result["columns"], result["rows"][0]) == (columns, first_row)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b;c\nx,y;z\n", "',' fits too"),
        ("Report\na,b\n1,2\n", "Line 2 was taken as the header"),
        ("Report\nname;city\nAnn;Bonn\n", "read as one column, though its rows have ';'"),
        ("Report,,\n,,\na,b,c\n1,2,3\n", "`header_line` 3"),
        ("Exported,Monday\nitem,units\nA,2\nB,3\n", "`header_line` 2"),
        (",b\n1,2\n", "The header has empty cells"),
        ("a,A\n1,2\n", "Column 2 is named A_2"),
        ("Leeds,5\nYork,7\n", "0 if there is none"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "fewer cells than columns on line 3"),
        ("a,b\nx,y\n\ufeffa,b\nz,w\n", "The header is repeated on line 3"),
        ("a,b\nx,1\n小计,1\ny,2\n合计：,3\n", "totals on lines 3, 5"),
        ("a;b\nx;1\nSumme;1\n", "The last row looks like a total"),
        ("a,b\nx,1\ny,2\n,3\n", "on line 4, may be a total"),
        ("a,b,c\nx,1,2\ny,2,3\nSource: our books,,\n", "on line 4, may be a total or a remark"),
        ('a,b\n"x,1\ny",2\n', "a quote is astray"),
    ],
)
def test_rows_that_may_not_be_data_are_noted(ask, content, expected):
    assert expected in notes(ask(content, "SELECT count(*) FROM data"))


def test_header_line_counts_the_lines_of_the_file(ask):
    assert ask("sep=;\rReport;\ra;b\r1;2\r", header_line=3)["columns"] == ["a", "b"]
    assert ask("Leeds,5\nYork,7\n", "SELECT sum(column_2) FROM data", header_line=0)["rows"] == [[12]]
    assert "empty from line 9" in refusal(ask, "a\n1\n", header_line=9).message


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("item,price\nA,1,200\nB,2,300\n", "line 2: 3 cells"),
        ("name\nSmith, John\nDoe, Jane\n", "line 2: 2 cells"),
        ('a,b\n1,2\n"x,1\ny,2\n', "line 3"),
        ("", "empty"),
    ],
)
def test_rows_that_cannot_be_told_apart_are_refused(ask, content, expected):
    assert expected in refusal(ask, content).message


@pytest.mark.parametrize(
    ("city", "codec", "arguments"),
    [
        ("上海", "utf-16", {}),
        ("上海", "utf-16", {"encoding": "utf-16"}),
        ("上海", "utf-16-le", {"encoding": "utf-16"}),
        ("上海", "utf-8-sig", {"encoding": "gbk"}),
        ("上海", "gbk", {"encoding": "GBK"}),
        ("𠮷林", "gb18030", {"encoding": "gb18030"}),
        ("臺北", "big5", {"encoding": "big5"}),
        ("東京①", "cp932", {"encoding": "shift_jis"}),
        ("Köln €", "cp1252", {"encoding": "cp1252"}),
    ],
)
def test_encodings(ask, city, codec, arguments):
    result = ask(f"city\tunits\r\n{city}\t5\r\n".encode(codec), **arguments)
    assert (result["columns"], result["rows"]) == (["city", "units"], [[city, 5]])


def test_a_file_that_cannot_be_decoded_is_refused(ask):
    assert "gbk" in refusal(ask, "城市\n".encode("gbk")).message
    assert "UTF-16" in refusal(ask, "city\n".encode("utf-16-le")).message
    assert refusal(ask, "a\n", encoding="klingon").fields == ["encoding"]
    assert "Save it as CSV" in refusal(ask, b"PK", file="book.xlsx").message


def test_a_file_name_in_decomposed_form_is_found(ask):
    assert values(ask("a\n1\n", file="cafe\u0301.csv", path="café.csv")) == [1]
