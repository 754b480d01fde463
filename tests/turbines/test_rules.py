import json
from dataclasses import replace

import geopandas
import numpy as np
import pytest
import shapely

from rspipe.core.errors import SettingError
from rspipe.inventory.geopackage import write_geopackage
from rspipe.inventory.schema import concatenate
from rspipe.settings.rules import RuleSettings
from rspipe.turbines import bounds
from rspipe.turbines.rules import apply_rules
from tests.support.inventory import draw, execute, layer, row_of, scene, turbines

TYPICAL = {"blue_pixels": 400, "area_m2": 4000, "aspect": 2.5, "glcm_contrast": 12, "shadow_depth": 0.6,
           "body_brightness": 0.6}  # fmt: skip
FAULTS = {"blue": {"blue_pixels": 0}, "area": {"area_m2": 310}, "aspect": {"aspect": 30},
          "texture": {"glcm_contrast": 0.2}, "shadow": {"shadow_depth": 0.01},
          "body": {"body_brightness": 0.1}}  # fmt: skip


def farm(references, *doubtful, name="scene", **everywhere):
    """References within 10% of typical, then doubtful boxes that are typical but for the features given."""
    count = references + len(doubtful)
    found = turbines(row_of(count), [0.9] * references + [0.6] * len(doubtful), image=scene(name, sun_azimuth_deg=150))
    factors = np.append(np.linspace(0.9, 1.1, references), np.ones(len(doubtful)))
    features = {column: value * factors for column, value in TYPICAL.items()}
    table = found.boxes.assign(**features | {"shadow_azimuth_deg": 330.0, "valid_share": 1.0, "cloud_share": 0.0})
    table = table.assign(**everywhere)
    for row, differences in enumerate(doubtful, references):
        for column, value in differences.items():
            table.loc[row, column] = value
    return replace(found, boxes=table)


def statuses(found, **settings):
    table = apply_rules(found, RuleSettings(**settings)).boxes
    return table["status"][table["confidence"] < 0.8].tolist()


def test_the_papers_rule_is_the_plain_range_ends_included():
    found = farm(3, {"area_m2": 3600}, {"area_m2": 3599}, {"blue_pixels": 450, "aspect": 2}, FAULTS["shadow"])
    judged = apply_rules(found, RuleSettings("paper"))
    assert judged.boxes["status"].tolist() == ["reference"] * 3 + ["passed", "rejected", "rejected", "passed"]
    assert judged.rejected["reason"].tolist() == [
        "area 3,599 m2, below 3,600 to 4,400",
        "450 bright blue pixels, above 360 to 440; length/width 2, below 2.25 to 2.75",
    ]
    assert json.loads(judged.scenes["thresholds"][0])["wind-turbine"]["area_m2"] == pytest.approx([3600, 4400])


@pytest.mark.parametrize("rule", FAULTS)
def test_each_rule_rejects_alone_and_is_a_switch(rule):
    found = farm(10, {}, FAULTS[rule])
    assert statuses(found) == ["passed", "rejected"]
    assert statuses(found, skip_rule=(rule,)) == ["passed", "passed"]


@pytest.mark.parametrize("references", [0, 1, 3])
def test_too_few_references_leave_boxes_unchecked(references):
    last = apply_rules(farm(references, FAULTS["area"]), RuleSettings()).boxes.iloc[-1]
    assert last["status"] == "unchecked"
    assert f"{references} whole reference" in last["reason"]


@pytest.mark.parametrize("count", [5, 10, 100])
@pytest.mark.parametrize("spread", [0.1, 0.6])
def test_safe_bounds_hold_true_values_where_the_papers_do_not(count, spread):
    rng, area = np.random.default_rng(count), bounds.PAPER_FEATURES[1]
    outside = []
    for _ in range(300):
        references, others = np.split(rng.lognormal(8, spread, count + 100), [count])
        ranges = bounds.safe_bounds(references, area), bounds.paper_bounds(references)
        outside.append([np.mean((others < low) | (others > high)) for low, high in ranges])
    safe, paper = np.mean(outside, axis=0)
    assert safe < 0.004
    assert paper == pytest.approx(2 / (count + 1), rel=0.15)


def test_a_false_reference_does_not_open_the_gate():
    found = farm(10, {"area_m2": 400})
    found.boxes.loc[0, "area_m2"] = 300
    assert (statuses(found), statuses(found, rules="paper")) == (["rejected"], ["passed"])


@pytest.mark.parametrize("references", [10, 100])
def test_a_second_farm_of_another_size_is_kept(references):
    found = farm(references, {"area_m2": 700})
    found.boxes.loc[:1, "area_m2"] = 760, 840
    assert statuses(found) == ["passed"]


def test_cut_and_clouded_boxes_are_not_judged_unless_all_stand_in_snow():
    cut, clouded = FAULTS["area"] | {"valid_share": 0.7}, FAULTS["area"] | {"cloud_share": 0.3}
    assert statuses(farm(10, cut, clouded)) == ["unchecked", "unchecked"]
    assert statuses(farm(10, clouded, cloud_share=0.9)) == ["rejected"]
    assert statuses(farm(10, FAULTS["area"] | {"valid_share": 1}, valid_share=0.5)) == ["unchecked"]


@pytest.mark.parametrize("rules", ["safe", "paper"])
def test_a_box_that_the_cloud_mask_hides_is_no_reference_however_confident(rules):
    hidden = FAULTS["area"] | {"confidence": 0.95, "hidden_share": 0.5}
    judged = apply_rules(farm(10, hidden, FAULTS["area"]), RuleSettings(rules)).boxes[10:]
    assert judged["status"].tolist() == ["unchecked", "rejected"]
    assert judged["reason"].iloc[0] == "under cloud or its shadow"


def test_a_turbine_under_a_clouds_shadow_is_not_judged():
    shaded, on_darker_soil = (FAULTS["body"] | {"ground_brightness": value} for value in (0.05, 0.15))
    assert statuses(farm(10, shaded, on_darker_soil, ground_brightness=0.2)) == ["unchecked", "rejected"]


def test_the_shadow_rule_needs_references_that_agree_with_the_sun():
    assert statuses(farm(10, FAULTS["shadow"], shadow_azimuth_deg=40.0)) == ["passed"]


def test_scenes_and_classes_are_judged_apart():
    ships = farm(10, FAULTS["area"], name="harbour", **{"class": "ship"})
    found = concatenate([farm(10, FAULTS["area"]), farm(10, {"area_m2": 310}, name="small", area_m2=320.0), ships])
    assert statuses(found) == ["rejected", "passed", "unchecked"]
    assert statuses(found, rule_class=("ship",)) == ["unchecked", "unchecked", "rejected"]


def test_rules_can_be_undone():
    judged = apply_rules(farm(10, FAULTS["area"]), RuleSettings())
    undone = apply_rules(judged, RuleSettings("none")).boxes
    assert (set(undone["status"]), set(undone["reason"])) == ({"unchecked"}, {""})


@pytest.mark.parametrize("wrong", [{"rules": "strict"}, {"skip_rule": ("colour",)}, {"reference_confidence": 80}])
def test_wrong_settings(wrong):
    with pytest.raises(SettingError):
        RuleSettings(**wrong)


def test_reidentify_keeps_an_analysts_work(cli):
    write_geopackage(farm(10, *[FAULTS["area"]] * 3), "a.gpkg")
    execute("a.gpkg", "UPDATE detections SET review = 'confirmed' WHERE id = 11")
    execute("a.gpkg", "UPDATE detections SET status = 'passed' WHERE id = 12")
    execute("a.gpkg", "UPDATE detections SET review = 'false' WHERE id = 1")
    draw("a.gpkg", **{"class": "wind-turbine"})
    geopandas.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=4326).to_file("a.gpkg", layer="visits")
    facts = json.loads(cli("reidentify", "a.gpkg", "--json").stdout)
    assert facts == {"output": "a_reidentified.gpkg", "reference": 9, "passed": 3, "unchecked": 1, "rejected": 1}
    assert layer(facts["output"], "rejected")["reason"][0].startswith("area 310 m2, below ")
    assert len(layer(facts["output"], "visits")) == 1
    assert "--overwrite" in cli("reidentify", "a.gpkg", status=1).stderr
    cli("reidentify", "a.gpkg", "--skip-rule", "area", "--overwrite")
    assert len(layer(facts["output"])) == 14
