"""The table of what is measured of each box. A new column is a module with a `Measurement`, and a line here."""

from rspipe.clouds.boxes import HIDDEN
from rspipe.core import detections
from rspipe.detection import surroundings, texture
from rspipe.turbines import body, shadow, sizes

MEASUREMENTS = {
    body.BODY: "turbines",
    texture.TEXTURE: "any",
    shadow.SHADOW: "turbines",
    surroundings.SURROUNDINGS: "any",
}
"""In the order of their columns, each with the models whose boxes it is taken for."""

SCENE_COLUMNS = (
    *detections.COLUMNS,
    *sizes.COLUMNS,
    *(column for each in MEASUREMENTS for column in each.columns),
    HIDDEN,
)
"""Every column that the search of a scene can fill."""
