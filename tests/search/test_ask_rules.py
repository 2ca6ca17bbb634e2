"""The rules that take arguments from a message."""

import random
from datetime import date

import pytest

from harness import params
from skillrack.schema.prepare import prepare_parameters
from skillrack.search.ask.rules import extract

ORDER = {"type": "string", "pattern": "^A-[0-9]+$", "description": "Such as A-1001."}
DAY = {"type": "string", "format": "date"}
UNIT = {"type": "string", "enum": ["km", "miles", "公里", "英里"]}
SCHEMAS = {
    "order": params(order_id=ORDER, state={"enum": ["paid", "not_paid", "已付款"], "default": "paid"}),
    "span": params(start_date=DAY, end_date=DAY),
    "day": params(day=DAY),
    "convert": params(amount="number", from_unit=UNIT, to_unit=UNIT),
    "box": params(height="number", width="number"),
    "mail": params(to={"type": "string", "format": "email"}, subject="string"),
    "top": params(limit={"type": "integer", "maximum": 50, "default": 5, "title": "条数"}),
    "slow": params(code={"type": "string", "pattern": r"^(a+)+\1$"}),
}


@pytest.mark.parametrize(
    ("schema", "message", "expected"),
    [
        ("order", "Is A-1001 paid?", {"order_id": "A-1001", "state": "paid"}),
        ("order", "订单Ａ－１００１已付款吗", {"order_id": "A-1001", "state": "已付款"}),
        ("order", "Is it not paid, A-7?", {"order_id": "A-7", "state": "not_paid"}),
        ("order", "A-1 or A-2?", {}),
        ("order", "A-2, not A-1", {"order_id": "A-2"}),
        ("order", "order 1001 isn't paid", {}),
        ("order", "order_id=B-1", {}),
        ("span", "from March 2, 2026 to 2026/3/9", {"start_date": "2026-03-02", "end_date": "2026-03-09"}),
        ("span", "从今天到2026年3月9日", {"start_date": "2026-03-01", "end_date": "2026-03-09"}),
        ("span", "between 2 March 2026 and tomorrow", {"start_date": "2026-03-02", "end_date": "2026-03-02"}),
        ("span", "until 2026-03-09", {"end_date": "2026-03-09"}),
        ("span", "on 2026-03-09", {}),
        ("day", "the day after tomorrow", {"day": "2026-03-03"}),
        ("day", "3/2/2026", {}),
        ("day", "2026-02-30", {}),
        ("day", "a week from today", {}),
        ("day", "查询当前天气", {}),
        ("day", "the day before 2026-03-02", {}),
        ("day", "2026年3月2日的前一天", {}),
        ("day", "去年今天", {}),
        ("order", "all excluding paid", {}),
        ("order", "已付款以外的", {}),
        ("convert", "minus 4", {}),
        ("convert", "a hundred, within 2 days", {}),
        ("mail", "to o'brien@example.com", {"to": "o'brien@example.com"}),
        ("mail", "subject=Paris,Texas", {}),
        ("convert", "Convert 1,200.5 km to miles.", {"amount": 1200.5, "from_unit": "km", "to_unit": "miles"}),
        ("convert", "把5公里换成英里", {"amount": 5, "from_unit": "公里", "to_unit": "英里"}),
        ("convert", "5万公里", {}),
        ("convert", "1,5 km", {}),
        ("box", "width 20 height of 10", {"width": 20, "height": 10}),
        ("box", "20 width 10 height", {"width": 20, "height": 10}),
        ("box", "10 by 20", {}),
        ("mail", "Send “Lunch，1 pm” to ada@example.com.", {"to": "ada@example.com", "subject": "Lunch，1 pm"}),
        ("mail", "subject: lunch is late", {}),
        ("mail", "subject=Lunch to=ada@example.com", {"to": "ada@example.com", "subject": "Lunch"}),
        ("top", "the best of room 12", {}),
        ("top", "条数为12", {"limit": 12}),
        ("top", "limit 99", {}),
        ("slow", "a" * 60 + "A1", {}),
    ],
)
def test_rules_take_only_what_is_unambiguous(schema, message, expected):
    assert extract(prepare_parameters(SCHEMAS[schema], []), message, date(2026, 3, 1)) == expected


def test_whatever_rules_take_from_any_message_fits_the_schema():
    pieces = [
        *"\"'“”=:,.\0(\\ 到从",
        "A-1",
        " to ",
        "km",
        "2026-3-2",
        "1e999",
        "9" * 400,
        "limit",
        "subject",
        "٣",
        "-0.5",
    ]
    chance, taken = random.Random(6), 0
    for written in SCHEMAS.values():
        schema = prepare_parameters({**written, "required": []}, [])
        for _ in range(300):
            arguments = extract(schema, "".join(chance.choices(pieces, k=8)), date(2026, 3, 1))
            assert schema.accepts(arguments)
            taken += len(arguments)
    assert taken > 20
