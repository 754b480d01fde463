"""The page itself, which the report and the review server share. Its template and scripts are in data/."""

from dataclasses import asdict
from typing import Any

import jinja2

from rspipe.core.version import __version__
from rspipe.inventory.geopackage.styles import CHANGE_COLOURS
from rspipe.review.states import STATES


def render(title: str, *, served: bool, **embedded: Any) -> jinja2.environment.TemplateStream:
    """A page that is not `served` takes its `data` and `picture_lines` with it."""
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "data"), autoescape=True)
    states = list(map(asdict, STATES))
    return templates.get_template("page.html").stream(
        title=title, served=served, states=states, changes=CHANGE_COLOURS, version=__version__, **embedded
    )
