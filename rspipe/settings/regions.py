"""Settings of the table by region."""

import datetime
from dataclasses import dataclass
from pathlib import Path

from rspipe.core.errors import SettingError
from rspipe.settings.dates import as_date


@dataclass(frozen=True, kw_only=True)
class RegionSettings:
    """By what areas the objects are counted.

    Attributes:
        regions: A vector file of polygons, in any CRS. None: those that the inventory has, if any.
        region_column: Its column of names. None: the one that looks most like one.
        since: Only what was first seen, or first missed, after this date counts as new or gone. Text will do.
    """

    regions: str | Path | None = None
    region_column: str | None = None
    since: datetime.date | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "since", as_date(self.since, "--since"))
        if self.region_column and not self.regions:
            raise SettingError("--region-column names a column of the file that --regions gives")
