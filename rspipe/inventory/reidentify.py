"""The rules applied anew to a GeoPackage."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rspipe.core.detections import Detections
from rspipe.inventory.computed import Inventory, inventory_of, scene_table
from rspipe.inventory.evidence import CURRENT, Evidence
from rspipe.inventory.folder import evidence_at, join_all
from rspipe.inventory.geopackage.write import check_geopackage, write_joined
from rspipe.inventory.given import scenes_in
from rspipe.inventory.runs import merged_file
from rspipe.inventory.table import rows_of
from rspipe.settings.rules import RuleSettings
from rspipe.turbines.rule_class import check_rule_class
from rspipe.turbines.rules import apply_rules


def reidentify(
    source: str | Path, output: str | Path, settings: RuleSettings | None = None, *, overwrite: bool = False
) -> Inventory:
    """Judge the boxes of a GeoPackage or a folder by their stored features, and write all of it to `output`."""
    source, output = Path(source), Path(output)
    start = merged_file(source) if source.is_dir() else source
    check_geopackage(output, overwrite=overwrite, inputs=[start or source])
    parts = evidence_at(source, output=output, for_keeps=True)
    evidence = judged(join_all(parts) if source.is_dir() else parts[source], settings or RuleSettings())
    return write_joined([evidence], output, across_scenes=evidence.is_merged, start=start)


def judged(evidence: Evidence, settings: RuleSettings, facts: Mapping[str, Any] | None = None) -> Evidence:
    """With each current sighting judged by these rules, and with `facts` in each scene.

    The rules go by the class and the verdict that an analyst gave. They overrule no act, since those are applied later.
    """
    inventory = inventory_of(evidence)
    boxes = inventory.sightings[inventory.sightings["state"] == CURRENT]
    boxes = boxes.assign(**{"class": boxes["id"].map(inventory.boxes.set_index("id")["class"])})
    scenes = {name: scene for name, scene in evidence.scenes.items() if scene.made_us}
    # Files of format 1 do not list the model's classes.
    listed = [name for scene in scenes.values() for name in json.loads(scene.facts.get("classes") or "[]")]
    if classes := {*listed, *inventory.boxes["class"].dropna()}:
        check_rule_class(settings, classes)
    result = apply_rules(Detections(boxes, scene_table(scenes, evidence)), settings).with_facts(facts or {})
    seen = evidence.sightings.at(np.arange(evidence.sightings.size))
    for name in "status", "reason":
        seen[name][rows_of(seen["sighting"], boxes["sighting"])] = result.boxes[name].to_numpy(object)
    renewed = scenes_in(result.scenes, 0, evidence.scene_fields)
    # It goes before the result that it was made from, but not before a later search of the scene.
    renewed = {name: scene._replace(made_us=scenes[name].made_us + 1) for name, scene in renewed.items()}
    return replace(evidence, sightings=seen).with_scenes(renewed)
