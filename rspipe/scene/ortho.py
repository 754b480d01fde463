"""`rspipe ortho`: the geometric stage alone, from a file of any sensor to a file."""

from pathlib import Path

from rspipe.core.errors import InputError
from rspipe.geometry.aoi import cut_to
from rspipe.geometry.placement import place
from rspipe.io.geotiff import write_geotiff
from rspipe.io.output import check_output
from rspipe.sensors.single_image import open_sensor_image, sidecars
from rspipe.settings.preprocessing import OrthoSettings, WriteSettings


def ortho(
    source: str | Path,
    output: str | Path | None = None,
    settings: OrthoSettings | None = None,
    how: WriteSettings | None = None,
    *,
    overwrite: bool = False,
) -> Path:
    """Write an image that has RPCs on a map grid, and return the file's path."""
    source, settings = Path(source), settings or OrthoSettings()
    output = Path(output or f"{source.stem}_ortho.tif")
    with open_sensor_image(source) as image:
        if not image.acquisition.camera:
            raise InputError(source, f"has no RPCs, in it or in {source.stem}.rpb beside it; is it on a map already?")
        check_output(output, overwrite=overwrite, inputs=[source, *sidecars(source), *settings.files])
        mapped = place(image, settings).ortho(image, settings.resolution)
        write_geotiff(cut_to(mapped, settings.aoi), output, how)
    return output
