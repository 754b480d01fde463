"""What the served page asks for. The file is the only state, so any number of tabs and programs can share it."""

import threading
from pathlib import Path
from typing import Any

from flask import Blueprint, Response, abort, request

from rspipe.core.detections import REVIEWS
from rspipe.inventory.folder import inventory_file
from rspipe.inventory.geopackage import changed_since, read_geopackage, read_pictures, record, stamp
from rspipe.review.contents import as_json, changed_data, page_data
from rspipe.review.template import render

_MOST_CHANGES = 5000  # With more, the page reads everything again.
_LARGEST_KEY = 2**63 - 1  # SQLite's


def routes(source: Path, analyst: str) -> Blueprint:
    """The page of a GeoPackage or a run's folder, with verdicts given in the name of `analyst`."""
    path, pages = inventory_file(source), Blueprint("review", __name__)
    one_at_a_time = threading.Lock()  # so that several tabs take no more memory than one

    @pages.get("/")
    def page() -> bytes:
        return "".join(render(source.resolve().name, served=True)).encode(errors="replace")

    @pages.get("/data")
    def data() -> Response:
        with one_at_a_time:
            inventory_file(source)  # takes in what has been done in the scenes' files
            inventory = read_geopackage(path)
            everything, sightings = page_data(inventory)
            everything["sightings"]["key"] = sightings["sighting"].astype(str)  # JavaScript's numbers have 53 bits.
            return _json(**everything, revision=inventory.revision)

    @pages.get(f"/pictures/<int(max={_LARGEST_KEY}):sighting>")
    def picture(sighting: int) -> Response:
        jpeg = read_pictures(path, [sighting]).get(sighting) or abort(404)
        return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @pages.get("/changes")
    def changes() -> Response:
        """`changed` is absent if nothing has, and null if the page must read everything again."""
        now, revision = stamp(path), request.args.get("revision", 0, int)
        if now == request.args.get("stamp"):
            return _json(stamp=now, revision=revision)
        revision, ids = changed_since(path, revision)
        if ids is None or len(ids) > _MOST_CHANGES:
            return _json(changed=None)
        changed = {"changed": changed_data(read_geopackage(path, ids=ids))} if ids else {}
        return _json(stamp=now, revision=revision, **changed)

    @pages.post("/acts")
    def act() -> Response:
        id_, values = _checked(request.json)
        was_current = stamp(path) == request.json.get("stamp")  # Then the page need not ask what else has changed.
        box = record(path, id_, values, author=analyst)
        previous = [entry.previous for entry in box.acts.get(id_, []) if entry.column == "review"]
        return _json(
            changed=changed_data(box),
            previous=(previous and previous[-1]) or REVIEWS[0],
            stamp=stamp(path) if was_current else "",
        )

    return pages


def _checked(act: Any) -> tuple[int, dict[str, str | None]]:
    """`record` checks the names and the values."""
    id_, values = (act.get("id"), act.get("values")) if isinstance(act, dict) else (None, None)
    is_text = isinstance(values, dict) and all(isinstance(each, str | None) for each in values.values())
    if not (is_text and values and isinstance(id_, int) and 0 <= id_ <= _LARGEST_KEY):
        abort(400, "an act has an id, and values that are text")
    # A browser's text may hold half a character, which SQLite refuses.
    return id_, {name: text and text.encode(errors="replace").decode() for name, text in values.items()}


def _json(**members: Any) -> Response:
    return Response(as_json(members), mimetype="application/json")
