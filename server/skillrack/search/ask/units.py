"""The units that a number can be in, in English and Chinese. None is ever converted to another."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Unit:
    dimension: str
    """What it measures, such as "money" or "time"."""
    name: str


# By dimension, each unit's spellings. The first is its name, and an English one may also take an "s".
_SPELLINGS = {
    "money": [
        "dollar usd buck $ 美元 美金",
        "yuan rmb cny ¥ 元 块 塊 块钱 塊錢 元钱 圆 圓 人民币 人民幣 元人民币",
        "euro eur € 欧元 歐元",
        "gbp £ quid sterling 英镑 英鎊",
        "yen jpy 日元 日圓",
        "hkd 港元 港币 港幣",
        "cent fen penny pence 美分 分钱 分錢",
        "jiao 角 毛 毛钱",
    ],
    "time": [
        "millisecond ms 毫秒",
        "second sec 秒 秒钟 秒鐘",
        "minute min 分钟 分鐘",
        "hour hr h 小时 小時 个小时 個小時 钟头 个钟头",
        "day 天 工作日 个工作日 個工作日",
        "night 晚 夜",
        "week wk 周 週 星期 个星期 個星期 个礼拜",
        "month 个月 個月",
        "year yr 年 岁 歲 周岁",
    ],
    "length": [
        "millimeter millimetre mm 毫米",
        "centimeter centimetre cm 厘米 公分",
        "meter metre m 米",
        "kilometer kilometre km 公里 千米",
        "inch inches 英寸 寸",
        "foot feet ft 英尺",
        "mile 英里",
    ],
    "weight": ["gram g 克", "kilogram kilo kg 公斤 千克", "jin 斤", "pound lb 磅", "ounce oz 盎司", "ton tonne 吨 噸"],
    "volume": ["milliliter millilitre ml 毫升", "liter litre 升", "gallon 加仑"],
    "data": ["byte 字节", "kilobyte kb", "megabyte mb", "gigabyte gb", "terabyte tb"],
    "degrees": ["degree ° 度 摄氏度"],
    "rating": ["star 星 颗星 顆星"],
    "repeats": ["times 次 遍 回 趟"],
    "people": ["person people guest attendee passenger traveler traveller 人 位 名 个人 個人"],
    # The measure words that Chinese puts between a number and any thing.
    "things": [
        "item piece pcs unit 个 個 件 条 條 张 張 份 台 只 隻 本 双 雙 套"
        " 箱 盒 瓶 包 袋 杯 间 間 笔 筆 篇 首 部 辆 輛 种 種 家 项"
    ],
}


def _index_spellings() -> dict[str, Unit]:
    by_spelling = {}
    for dimension, units in _SPELLINGS.items():
        for unit in units:
            spellings = unit.split()
            for spelling in spellings:
                by_spelling[spelling] = Unit(dimension, name=spellings[0])
                if len(spelling) > 1 and spelling.isascii():
                    by_spelling[f"{spelling}s"] = by_spelling[spelling]
    return by_spelling


def _any_spelling() -> str:
    alternatives = []
    for spelling in sorted(UNITS, key=len, reverse=True):
        word_end = "(?![a-z])" if spelling.isalpha() and spelling.isascii() else ""
        alternatives.append(re.escape(spelling) + word_end)
    return f"(?:{'|'.join(alternatives)})"


UNITS = _index_spellings()
"""Each unit, by every spelling of it in lower case."""
UNIT_PATTERN = _any_spelling()
"""A regular expression for the longest spelling of a unit. It has no groups."""
SMALL_CHANGE = (UNITS["cent"], UNITS["jiao"])
"""Money that is only meant for a parameter which says so."""
