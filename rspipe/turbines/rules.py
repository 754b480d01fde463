"""The expert rules: each scene's confident boxes set the bounds that its doubtful ones must meet."""

import json
import math
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from rspipe.clouds.boxes import HIDDEN
from rspipe.core.detections import Detections
from rspipe.detection import surroundings, texture
from rspipe.detection.surroundings import WHOLE_SHARE
from rspipe.settings.rules import RuleSettings
from rspipe.turbines import body, bounds, shadow
from rspipe.turbines.shadow import off_sun_deg

Limits = dict[bounds.Feature, tuple[float, float]]

SHADOW_TOLERANCE_DEG = 12
SHADOW_AGREEMENT = 0.9
"""The share of references whose darkest line must point away from the sun for the shadow rule to apply."""

_FEATURES = (*body.COLUMNS, *texture.COLUMNS, *shadow.COLUMNS, *surroundings.COLUMNS, HIDDEN)
_CLOUD_SHARE = 0.02
_HIDDEN_SHARE = 0.1
_SHADE_SHARE = 0.5  # of the references' ground; the sky alone gives less, unless the air is very hazy


def apply_rules(detections: Detections, settings: RuleSettings) -> Detections:
    """Give every box a `status` and a `reason`, and every scene its `thresholds`. Needs no raster.

    A box that an analyst reviewed as false, or that lies under cloud or its shadow, is no reference.
    """
    table = pd.DataFrame(detections.boxes).reset_index(drop=True)
    table = table.assign(**{column.name: np.nan for column in _FEATURES if column.name not in table})
    verdicts = table[["status", "reason"]].to_numpy(object, copy=True)
    verdicts[:] = "unchecked", ""
    scenes = detections.scenes.reindex(columns=["scene", "sun_azimuth_deg"])
    sun_deg = dict(zip(scenes["scene"], scenes["sun_azimuth_deg"].astype(float), strict=True))
    thresholds: dict[str, dict] = {}
    judged = table["class"].isin(settings.rule_class) & table["confidence"].notna() & (settings.rules != "none")
    for (scene, name), group in table[judged].groupby(["scene", "class"]):
        verdicts[group.index], limits = _judge(group, settings, sun_deg.get(scene, math.nan))
        stored = {f.column: [side if math.isfinite(side) else None for side in sides] for f, sides in limits.items()}
        thresholds.setdefault(scene, {})[name] = stored
    result = replace(
        detections,
        boxes=detections.boxes.assign(status=pd.array(verdicts[:, 0], "str"), reason=pd.array(verdicts[:, 1], "str")),
        scenes=detections.scenes.assign(thresholds=[json.dumps(thresholds.get(name, {})) for name in scenes["scene"]]),
    )
    return result.with_facts({"rules": asdict(settings)})


def _judge(boxes: pd.DataFrame, settings: RuleSettings, sun_deg: float) -> tuple[np.ndarray, Limits]:
    """The status and reason (n, 2) of the boxes of one class in one scene, and the bounds that they were held to."""
    is_hidden = (boxes[HIDDEN.name] > _HIDDEN_SHARE).to_numpy()
    is_confident = (boxes["confidence"] >= settings.reference_confidence) & (boxes["review"] != "false")
    is_reference = is_confident.to_numpy() & ~is_hidden
    excuses = _excuses(boxes, is_reference) if settings.rules == "safe" else np.full(len(boxes), "")
    references = boxes[is_reference & (excuses == "")]
    limits = _limits(references, settings, sun_deg)
    faults, checked = np.full(len(boxes), "", object), np.zeros(len(boxes), bool)
    for feature, (low, high) in limits.items():
        values = boxes[feature.column].to_numpy()
        checked |= np.isfinite(values)
        failed = ((values < low) | (values > high)) & ~is_reference
        faults[failed] += _faults(feature, values[failed], low, high)
    too_few = f"too little to judge by: {len(references)} whole reference{'s' * (len(references) != 1)}"
    cases = [is_reference, is_hidden, ~checked, excuses != "", faults != ""]
    status = np.select(cases, ["reference", "unchecked", "unchecked", "unchecked", "rejected"], "passed")
    reason = np.select(
        cases, ["", "under cloud or its shadow", too_few, excuses, [text.removesuffix("; ") for text in faults]], ""
    )
    return np.column_stack([status, reason]), limits


def _excuses(boxes: pd.DataFrame, is_reference: np.ndarray) -> np.ndarray:
    """Why a box's features cannot be trusted; empty where they can. On snow, all boxes are as white as cloud."""
    usual = boxes["cloud_share"][is_reference].dropna().median()
    cut = boxes["valid_share"] < WHOLE_SHARE
    veiled = (boxes["cloud_share"] > _CLOUD_SHARE) & (usual <= _CLOUD_SHARE)
    shaded = boxes["ground_brightness"] < _SHADE_SHARE * boxes["ground_brightness"][is_reference].dropna().median()
    excuses = ["cut by the edge of the data", "partly under cloud or snow", "in shade, or on far darker ground"]
    return np.select([cut, veiled, shaded & ~is_reference], excuses, "")


def _limits(references: pd.DataFrame, settings: RuleSettings, sun_deg: float) -> Limits:
    features = list(bounds.PAPER_FEATURES)
    if settings.rules == "safe":
        agreeing = off_sun_deg(references["shadow_azimuth_deg"].to_numpy(), sun_deg) <= SHADOW_TOLERANCE_DEG
        features += (
            [bounds.BODY, bounds.SHADOW] if agreeing.sum() >= SHADOW_AGREEMENT * len(references) else [bounds.BODY]
        )
    limits = {}
    for feature in features:
        values = references[feature.column].dropna().to_numpy()
        if feature.rule in settings.skip_rule:
            continue
        if settings.rules == "paper" and len(values):
            limits[feature] = bounds.paper_bounds(values)
        elif len(values) >= bounds.FEWEST_REFERENCES:
            limits[feature] = bounds.safe_bounds(values, feature)
    return limits


def _faults(feature: bounds.Feature, values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Such as "area 310 m2, below 2,100 to 9,800; "."""
    allowed = _number(low) if math.isinf(high) else f"{_number(low)} to {_number(high)}"
    sides = np.where(values < low, "below", "above")
    texts = (f"{feature.label.format(_number(v))}, {side} {allowed}; " for v, side in zip(values, sides, strict=True))
    return np.fromiter(texts, object, len(values))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{round(value, 3):.3g}"
