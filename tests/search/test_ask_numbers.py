"""Which number in a request becomes an argument, and which codes pass for a parameter's example."""

from datetime import date

import pytest

from harness import params
from skillrack.schema.prepare import prepare_parameters
from skillrack.search.ask.numerals import numbers
from skillrack.search.ask.rules import extract, leftover_values

TODAY = date(2026, 3, 1)
ORDER = {"type": "string", "pattern": "^A-[0-9]+$"}
SKU = {"type": "string", "description": "商品编码，如 SKU20240101"}
CITY = {"type": "string", "enum": ["Paris", "北京"]}


def described(kind, description):
    return {"type": kind, "description": description}


# Each skill's purpose and parameters. The last parameter is the one that a test looks at.
SKILLS = {
    "refund": ("refund: Refund an order.", params(order_id=ORDER, amount="number")),
    "退款": ("skill: 为订单申请退款。", params(order_id=ORDER, amount=described("number", "退款金额（元）"))),
    "transfer": ("transfer: Send money to someone.", params(amount="number")),
    "cents": ("refund: Refund an order.", params(amount_cents="integer")),
    "分": ("refund: 退款。", params(amount=described("integer", "金额，单位：分"))),
    "convert": ("convert: Convert money.", params(source={"enum": ["USD", "美元"]}, amount="number")),
    "census": ("census: Population of a state.", params(year="integer")),
    "hotel": ("book hotel: Book a hotel room.", params(nights="integer")),
    "pizza": ("place order: Order food.", params(order_quantity=described("integer", "How many."))),
    "cart": ("place order: Order food.", params(qty="integer")),
    "payout": ("refund: Refund an order.", params(value="number")),
    "restock": ("restock: Add stock of a product. 补货。", params(sku=SKU, quantity="integer")),
    "forecast": ("forecast: Weather forecast. 天气预报。", params(city=CITY, days="integer")),
    "table": ("book table: Book a table. 订位。", params(guests=described("integer", "Number of guests."))),
    "timer": ("timer: Set a timer. 定时。", params(duration=described("integer", "In minutes."))),
    "thermostat": ("thermostat: Set the temperature. 调节空调温度。", params(temperature="number")),
    "ticket": ("close ticket: Close a support ticket. 关闭工单。", params(ticket_id="integer")),
    "digits": ("order status: Look up an order.", params(order_id={"type": "string", "pattern": "^[0-9]+$"})),
    "factorial": ("factorial: Compute the factorial of a number. 阶乘。", params(n="integer")),
    "search": ("search: Search the products. 搜索商品。", params(limit={"type": "integer", "default": 5})),
}


def taken(skill, message):
    purpose, written = SKILLS[skill]
    arguments = extract(prepare_parameters(written, []), message, TODAY, purpose)
    return arguments.get(list(written["properties"])[-1])


NOT_THE_ARGUMENT = {
    "refund": [
        "refund A-1002, I bought it 3 days ago",
        "refund A-1002 bought three weeks back",
        "refund A-1002, 2 items were broken",
        "refund A-1002, 2 of them were broken",
        "refund 2 of the mugs in A-1002",
        "refund A-1002, I called 4 times",
        "refund A-1002, it's the 2nd time",
        "refund A-1002 within 24 hours",
        "refund A-1002 in 48h",
        "refund A-1002 by 5pm",
        "refund A-1002 by 5",
        "refund A-1002 at 5",
        "refund A-1002 from March 3",
        "refund A-1002 from 2024",
        "refund A-1002, size 42 is too small",
        "refund A-1002, the iPhone 15 is broken",
        "refund the iPhone 15 in A-1002",
        "refund A-1002 for my 2 kids",
        "refund A-1002 for 1 mug",
        "refund A-1002 for 3 people",
        "refund A-1002 to card 4242",
        "refund A-1002 to the card ending in 4242",
        "refund A-1002, call me on 5551234",
        "refund A-1002 13800138000",
        "refund A-1002, I live in room 12",
        "refund A-1002, I am 65",
        "refund A-1002, it weighs 3 kg",
        "refund A-1002 (2 broken)",
        "refund A-1002 x2",
        "refund A-1002 (3)",
        "refund 2 A-1002 shirts",
        "refund A-1002 or I give 1",
        "refund A-1002, they charge $5 for returns",
        "refund A-1002, I had to pay $5 for shipping",
        "refund A-1002, I will send 2 back",
        "refund A-1002 after 3",
        "refund A-1002 and 1003",
        "refund A-1002 -5",
        "refund A-1002 #3",
        "refund A-1002, I rate it 1",
        "refund A-1002 50%",
        "refund half of A-1002",
        "refund half of the $80 for A-1002",
        "refund 10% of $80 on A-1002",
        "refund A-1002 30 or 40",
        "refund A-1002 $30-40",
        "refund A-1002 $5 each",
        "refund A-1002 less $5",
        "refund A-1002 minus the $5 shipping",
        "refund A-1002 except the $5 fee",
        "refund A-1002, shipping was $5",
        "refund A-1002, I used a $10 coupon",
        "refund A-1002, the shop next door has it for $20",
        "refund A-1002, you already refunded $20",
        "refund A-1002, I was charged $20 twice",
        "refund A-1002 50 cents",
        "refund A-1002 5 dollars 50",
        "refund A-1002 5 dollars and 50 cents",
        "refund A-1002, the amount 3 days ago was wrong",
        "refund A-1002, amount is 2 times too high",
        "refund A-1002 1.200,50",
        "don't refund 30 for A-1002",
        "refund A-1002 shipping was $5",
        "refund A-1002 that cost $80",
        "refund A-1002 bought 3 days ago",
        "refund the $80 order A-1002",
        "refund A-1002 for 2024",
        "refund A-1002, the last refund of $20 failed",
        "I bought 2 A-1002, refund them",
        "refund A-1002 1 mug is broken",
        "A-1002 arrived 5 days late, refund it",
    ],
    "退款": [
        "退款 A-1002，我3天前买的",
        "A-1002 三天前买的，退款",
        "A-1002退款，买了两个月了",
        "A-1002 退款，有2件坏了",
        "A-1002退2件",
        "A-1002 退两双",
        "A-1002 退3袋",
        "A-1002 退3根",
        "A-1002 退款，催了三次",
        "A-1002 第2次申请退款",
        "A-1002 退款，3月5日买的",
        "A-1002 退款，5号到的",
        "A-1002 退款，双11买的",
        "A-1002 退款，618买的",
        "A-1002 退款，42码太小",
        "A-1002 退款到尾号8888的卡",
        "A-1002 退款，电话13800138000",
        "A-1002 退款，我是张三",
        "A-1002 退款给王五",
        "A-1002 帮我退一下",
        "A-1002 千万要退款",
        "A-1002 退款，十分感谢",
        "A-1002 7天无理由退款",
        "A-1002 退款，打了8折",
        "A-1002 退一半",
        "A-1002 退三成",
        "A-1002 退款百分之三十",
        "A-1002 退款三四百元",
        "A-1002 退款三百多元",
        "A-1002 退款几百块",
        "A-1002 退款300元左右",
        "A-1002 退款300到500元",
        "A-1002 退款，运费是10元",
        "A-1002 退款，用了20元优惠券",
        "A-1002 退款，已经退了20元",
        "A-1002 退款扣除10元",
        "A-1002 退300元的一半",
        "A-1002 退款30美元",
        "A-1002 退款5毛",
        "A-1002 退款3块5",
        "A-1002 退款 原价200元",
        "A-1002退款运费10元",
        "A-1002退款，我付款200元",
        "A-1002 退款，上次退款20元",
        "A-1002 退80元的外套",
        "A-1002 和另一个一块退了",
    ],
    "transfer": ["transfer it to account 12345", "send money to Bob, he asked 3 times", "send it in 2 days"],
    "cents": ["refund 30", "refund $30"],
    "分": ["退款30元", "退款30"],
    "hotel": ["book a hotel for 2", "book a 4 star hotel", "book a hotel in 3 days", "book 2 rooms"],
    "pizza": ["repeat order 1002"],
    "cart": ["order pizza for 3", "order an iPhone 15", "order 500 ml bottles", "下单5斤苹果"],
    "payout": ["refund it, I bought it 3 days ago", "refund 2 items"],
    "restock": [
        "restock SKU20240315 in 3 days",
        "restock SKU20240315 at $5",
        "restock SKU20240315, only 2 left",
        "restock SKU20240315, we sold 40 units",
        "restock SKU20240315 in warehouse 3",
        "restock SKU20240315 for 3 stores",
        "restock SKU20240315 for 3 customers",
        "restock SKU20240315 3 times",
        "restock 2 dozen SKU20240315",
        "SKU20240315 补货，3天内到",
        "SKU20240315 补货，只剩2件了",
        "SKU20240315 补货到3号仓",
        "SKU20240315 补货，单价5元",
        "SKU20240315只剩2件了快补货",
    ],
    "forecast": [
        "forecast for Paris, I arrived 3 days ago",
        "forecast for Paris for 2 weeks",
        "forecast for Paris for 4 people",
        "forecast for Paris at 9",
        "forecast for Paris, it has rained for 3 days",
        "北京天气预报，我3天前到的",
        "北京未来两周的天气",
        "北京3月5日的天气",
    ],
    "table": ["book a table at 7", "book a table for 7pm", "book table 12", "book 2 tables", "订位，晚上7点"],
    "timer": [
        "set a timer for 2 hours",
        "set a timer for 1 hour 30 minutes",
        "set a timer for 3 eggs",
        "定时一个半小时",
    ],
    "thermostat": [
        "set the temperature in room 12",
        "set the temperature at 7pm",
        "set the temperature for 2 hours",
        "raise the temperature by 2",
        "set the temperature, it is 30 outside",
        "空调温度调高2度",
        "调节3楼的空调温度",
    ],
    "ticket": [
        "close the ticket from 3 days ago",
        "close my 2 tickets",
        "close the ticket for order 77",
        "关闭3个工单",
    ],
    "digits": ["look up my order from 3 days ago", "look up the order with 2 mugs", "look up the $30 order"],
    "factorial": ["factorial, I need it in 5 minutes", "factorial for my 2 kids", "factorial, question 4"],
    "search": ["search for 3 mugs", "search mugs under 20", "search for mugs for $20", "搜索3天内上架的商品"],
}


@pytest.mark.parametrize("skill", NOT_THE_ARGUMENT)
def test_a_number_that_counts_something_else_or_is_in_doubt_is_not_taken(skill):
    results = {message: taken(skill, message) for message in NOT_THE_ARGUMENT[skill]}
    assert {message: value for message, value in results.items() if value is not None} == {}


THE_ARGUMENT = {
    "refund": {
        "refund A-1002 30": 30,
        "give me $40 back for A-1002": 40,
        "refund 30 for A-1002": 30,
        "refund 19.99 on A-1002 please": 19.99,
        "refund order A-1002 for 30": 30,
        "refund A-1002, 30": 30,
        "refund A-1002, amount 30": 30,
        "refund A-1002 amount=1,200.50": 1200.5,
        "refund $30 for A-1002, I bought it 3 days ago": 30,
        "refund 30 for A-1002, I bought it 3 days ago": 30,
        "I bought A-1002 3 days ago, refund 30 dollars": 30,
        "I want a $30 refund for A-1002, 2 items were broken": 30,
        "I want a refund of 30 for A-1002": 30,
        "refund A-1002 30 EUR": 30,
        "refund A-1002 USD 30": 30,
        "refund A-1002 $1.5k": 1500,
        "refund twenty-five dollars for A-1002": 25,
        "refund A-1002 $30, not $40": 30,
        "退款3千元 A-1002": 3000,
        "A-1002 退款三百元": 300,
        "A-1002 退我300": 300,
    },
    "退款": {
        "A-1002 退款3千元": 3000,
        "A-1002退款三百元": 300,
        "订单A-1002，三百元": 300,
        "A-1002 退款三百": 300,
        "A-1002 退款300": 300,
        "A-1002 退款￥３００": 300,
        "A-1002 退款1.5万元": 15000,
        "A-1002 退两千五百块钱": 2500,
        "A-1002 退款一元": 1,
        "退还A-1002的200元": 200,
        "A-1002 退款金额为两万五": 25000,
        "A-1002 退款叁佰元整": 300,
        "A-1002 退款，金额：1万2千": 12000,
        "我3天前买的A-1002，退款三百元": 300,
        "3天前买的A-1002要退50块": 50,
        "A-1002 有2件坏了，请退款80元": 80,
        "A-1002 退款300元谢谢": 300,
        "帮我给A-1002申请300元退款": 300,
        "訂單A-1002退款兩萬元": 20000,
    },
    "transfer": {
        "transfer 50 to Bob": 50,
        "send $50 to Bob in 2 days": 50,
        "send Bob 50 dollars": 50,
        "转给张三500元": 500,
    },
    "cents": {"refund 30 cents": 30, "not urgent amount_cents=3000": 3000},
    "分": {"退款 amount=3000": 3000},
    "convert": {"how much is 100 USD in euros": 100, "一百美元是多少": 100},
    "census": {"the 3 largest towns of Ohio in 1970": 1970, "2020年的人口": 2020},
    "hotel": {"book a hotel for 3 nights for 2 people": 3, "订酒店住两晚": 2},
    "cart": {"order 1 mug": 1, "order 2 large pizzas": 2, "I want 3 mugs in 2 days": 3},
    "payout": {"refund $30": 30, "refund a hundred dollars": 100},
    "restock": {
        "restock SKU20240315 40": 40,
        "restock 40 units of SKU20240315": 40,
        "add 40 of SKU20240315": 40,
        "restock SKU20240315, quantity 40, within 3 days": 40,
        "restock 40 pieces of SKU20240315 at $5 in 3 days": 40,
        "SKU20240315 补货两百件": 200,
        "SKU20240315 补货一件": 1,
        "SKU20240315 补货3千个，5天内到": 3000,
    },
    "forecast": {
        "forecast for Paris for 3 days": 3,
        "5-day forecast for Paris": 5,
        "forecast for Paris, France for the next 3 days": 3,
        "weather in Paris over the next ten days for 2 people": 10,
        "北京未来三天的天气": 3,
        "北京未来15天天气预报": 15,
    },
    "table": {"book a table for 4": 4, "book a table for 4 people at 7pm": 4, "订位，六个人": 6, "晚上7点订位4人": 4},
    "timer": {"set a timer for 10 minutes": 10, "timer 10": 10, "定时十五分钟": 15, "a 5 min timer for 3 eggs": 5},
    "thermostat": {
        "set the temperature to 21.5": 21.5,
        "set it to 20": 20,
        "set the temperature to 20 degrees for 2 hours": 20,
        "空调温度调到26度": 26,
    },
    "ticket": {"close ticket 77": 77, "close #77, it is 3 days old": 77, "close 77": 77, "关闭工单77": 77},
    "digits": {"look up order 1002 from 3 days ago": "1002", "where is 1002": "1002"},
    "factorial": {"factorial of 5": 5, "what is 5 factorial": 5, "5的阶乘": 5, "n=5": 5},
    "search": {"search mugs under $20, limit 3": 3},
}


@pytest.mark.parametrize("skill", THE_ARGUMENT)
def test_a_number_that_is_plainly_meant_is_taken(skill):
    assert {message: taken(skill, message) for message in THE_ARGUMENT[skill]} == THE_ARGUMENT[skill]


NUMERALS = {
    "十": 10,
    "十五": 15,
    "二十三": 23,
    "一百零五": 105,
    "一百五": 150,
    "一百一十": 110,
    "两千零二十": 2020,
    "三万五千": 35_000,
    "两万五": 25_000,
    "十万": 100_000,
    "一百二十万三千": 1_203_000,
    "一亿二千万": 120_000_000,
    "三点五": 3.5,
    "零点五": 0.5,
    "三点五万": 35_000,
    "3千": 3000,
    "3千5": 3500,
    "3千5百": 3500,
    "1万2000": 12_000,
    "2.5亿": 250_000_000,
    "1,200万": 12_000_000,
    "壹仟贰佰": 1200,
    "two hundred and five": 205,
    "2.5 million": 2_500_000,
    "-3": -3,
    "两三": None,
    "三四百": None,
    "十几": None,
    "数百": None,
    "上千": None,
    "一百百": None,
    "负五": None,
    "two fifty": None,
    "5%": None,
}


def test_numerals_are_read_exactly_or_not_at_all():
    read = {text: [mention.value for mention in numbers(text)] for text in NUMERALS}
    assert read == {text: [value] for text, value in NUMERALS.items()}


@pytest.mark.parametrize(
    ("node", "message", "expected"),
    [
        (SKU, "查一下SKU20240101的库存", "SKU20240101"),
        (SKU, "stock of ＳＫＵ20991231?", "SKU20991231"),
        (SKU, "stock of SKU20240315 for order ORD20240101", "SKU20240315"),
        (SKU, "stock of sku20240315", "sku20240315"),
        (SKU, "SKU20240315 or SKU20240316", None),
        (SKU, "anything but not SKU20240315", None),
        (SKU, "stock on 20240315", None),
        (SKU, "查一下库存", None),
        (described("string", "The id, e.g. INV-2024-001."), "pay INV-2025-173.", "INV-2025-173"),
        (described("string", "商品编号（SKU20240101）"), "SKU20240315", "SKU20240315"),
        (described("string", "SKU20240101"), "SKU20240315", "SKU20240315"),
        (described("string", "A flight such as 'CA1234'."), "is CA981 late?", "CA981"),
        (described("string", "A flight such as 'CA1234'."), "is MU5101 late?", None),
        (described("string", "e.g.SKU1 or ART-1"), "SKU2 or ART-2", None),
        (described("string", "快递单号，例如 SF1234567890"), "单号SF9876543210到哪了", "SF9876543210"),
        (described("string", "A phone number, like 13800138000."), "call 13912345678 in 5", "13912345678"),
        (described("string", "A zip code, such as 94103."), "homes for 25000 dollars", None),
        (described("string", "Text in UTF-8."), "write it as UTF-16", None),
        ({"type": "string", "examples": ["T-100"]}, "close T-2041", "T-2041"),
    ],
)
def test_a_code_shaped_like_the_example_is_taken(node, message, expected):
    assert extract(prepare_parameters(params(code=node), []), message, TODAY).get("code") == expected


def test_a_number_that_was_not_taken_is_left_over_to_be_asked_about():
    purpose, written = SKILLS["退款"]
    schema = prepare_parameters(written, [])
    for message, left_over in (("A-1 退款三四百元", ["三四百"]), ("A-1 退款壹佰多", ["壹佰"]), ("A-1 退一下", [])):
        assert leftover_values(schema, message, TODAY, purpose) == left_over
