"""Changes, regions and unseen ground on the page."""

import pytest

import rspipe
from rspipe.inventory.geopackage.pictures import add_pictures
from rspipe.settings.mosaic import MosaicSettings
from tests.support.browser import PHONE, tab
from tests.support.dates import FEET, counties, into, over, seen, west_to_east
from tests.support.inventory import layer
from tests.support.review import chip, settle, texts

_IS_HATCHED = """(point) => {
    const [left, top] = toScreen(point), { data } = map.getContext("2d").getImageData(left - 3, top - 3, 6, 6);
    return data.some((red, at) => at % 4 === 0 && red > data[at + 2] + 80);
}"""


@pytest.fixture
def merged(tmp_path):
    """In the west 1 stands, 2 went and 4 came in 2021. In the east 5 came in 2022, and 3 was seen once."""
    cloud = over(FEET[5]) | over(FEET[0] - (0, 2500), 1000)
    results = seen(2020, [0, 1, 5]), seen(2021, [0, 2], cloud=cloud), seen(2022, [0, 2, 3], cloud=cloud)
    counties().to_file(tmp_path / "counties.gpkg")
    settings = MosaicSettings(regions=tmp_path / "counties.gpkg", since="2021-12-31")
    rspipe.write_mosaic([into(tmp_path / "run", *results)], path := tmp_path / "all.gpkg", settings)
    add_pictures(path, dict.fromkeys(rspipe.read_geopackage(path).absences["picture"].tolist(), chip(7)))
    return path


def test_the_page_filters_by_change_and_region_and_shows_before_and_after(browser, merged, tmp_path):
    with tab(browser, rspipe.write_report(merged, tmp_path / "all.html")) as page:
        assert texts(page, "#headline") == ["5 wind-turbine detections. 2 new and 1 gone"]
        assert texts(page, "#regions tbody tr") == ["西县 2 0 0 3 60.0%", "东县 2 1 0 2 40.0%"]
        page.select_option("#change", "new")
        assert page.locator(".card.pair img").count() == 4
        page.click("#region-1")
        assert texts(page, ".card small") == ["Built between 2021-06-01 and 2022-06-01."]
        assert texts(page, "#unseen") == ["Not seen clear: 60.0% of 东县"]
        page.click(".card")
        assert texts(page, "#sightings figcaption > span") == ["2021-06-01 empty", "2022-06-01 unchecked 0.90"]
        assert page.locator("#sightings img").count() == 2
        page.reload()
        assert (page.input_value("#change"), page.input_value("#region")) == ("new", "东县")
        page.set_viewport_size(PHONE)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_map_hatches_what_no_scene_saw_clear(browser, tmp_path):
    cloud = over(FEET[0] - (0, 2500), 2000)
    rspipe.write_mosaic(
        [into(tmp_path, seen(2020, cloud=cloud | over(FEET[0] + (0, 2500), 900)), seen(2021, cloud=cloud))],
        path := tmp_path / "all.gpkg",
    )
    lon, lat = layer(path).loc[0, ["lon", "lat"]]
    with tab(browser, rspipe.write_report(path, tmp_path / "all.html")) as page:
        settle(page)
        assert texts(page, "#unseen")[0] in [f"Not seen clear: 12.{n}% of the scenes' area" for n in (5, 6, 7)]
        assert [page.evaluate(_IS_HATCHED, [lon, lat + north]) for north in (-0.0225, 0.0225)] == [True, False]


def test_an_analyst_overrules_a_change_in_review(browser, merged):
    with rspipe.serve_review(merged, browser=False) as url, tab(browser, url) as page:
        page.click("#card-5")
        page.select_option("#overrule", "gone")
        page.get_by_text("Saved: box 5 is gone.").wait_for()
        assert west_to_east(layer(merged)) == ["standing", "gone", "new", "gone", "unknown"]
        page.click("#close")
        assert texts(page, "#regions tbody tr")[1] == "东县 1 0 1 2 40.0%"
        assert layer(merged, "regions").loc[1, ["present", "new", "gone"]].tolist() == [1, 0, 1]
        page.click("#card-5")
        page.select_option("#overrule", "")
        page.get_by_text("Saved: box 5 is new.").wait_for()
