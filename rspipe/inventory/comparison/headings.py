"""Which columns of a register hold its positions."""

import re
import unicodedata
from collections.abc import Sequence

_AXES = (
    ("lon|long|lng|longitude|xlong|jd|.*(经度|經度|东经).*", "lat|latitude|ylat|wd|.*((?<!经)纬度|緯度|北纬).*"),
    ("east|easting|东坐标.*|横坐标.*", "north|northing|北坐标.*|纵坐标.*"),
    ("x|x坐标|坐标x|xcoord", "y|y坐标|坐标y|ycoord"),
    ("e", "n"),
)
"""A word in the heading of the eastward column, and of the northward one. The first pair that is there counts."""

_OTHER_DATUM = re.compile("gcj|bd.?09|火星|高德|百度")
_MINUTES, _SECONDS = re.compile("分|min|minutes|m|'|\N{PRIME}"), re.compile('秒|sec|seconds|s|"|\N{PRIME}{2}')


def position_columns(headings: Sequence[object]) -> tuple[int, int] | None:
    """The numbers of the eastward and the northward column, if these headings name both."""
    words = [_words(heading) for heading in headings]
    for patterns in _AXES:
        east, north = (
            [n for n, each in enumerate(words) if any(re.fullmatch(pattern, word) for word in each)]
            for pattern in patterns
        )
        east, north = ([n for n in own if n not in other] for own, other in ((east, north), (north, east)))
        if east and north:
            # "lon" before "long name", and either before a web map's.
            ranks = [(bool(_OTHER_DATUM.search("".join(each))), len(each)) for each in words]
            return min(east, key=ranks.__getitem__), min(north, key=ranks.__getitem__)
    return None


def is_split(headings: Sequence[object]) -> bool:
    """Whether these, which follow the heading of some degrees, are those of its minutes and seconds."""
    last = [re.split(r"[\s_(\[/]|[经纬]度", _plain(heading).rstrip(")]"))[-1] for heading in headings]
    return len(last) == 2 and bool(_MINUTES.fullmatch(last[0]) and _SECONDS.fullmatch(last[1]))


def _plain(heading: object) -> str:
    return unicodedata.normalize("NFKC", str(heading)).lower().strip()


def _words(heading: object) -> list[str]:
    text = re.sub(r"(?<=[\u4e00-\u9fff])\s+", "", _plain(heading))  # Chinese headings are often spaced out
    return re.findall(r"[^\W\d_]+", text)
