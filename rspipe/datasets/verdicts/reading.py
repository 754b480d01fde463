"""One way in for every kind of verdicts, and the choice of those that are held out."""

import logging
import sqlite3
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array, csgraph

from rspipe.core.errors import InputError
from rspipe.datasets.labels.sets import FALSE, TURBINE
from rspipe.datasets.tiling.splits import deal
from rspipe.datasets.verdicts.labelled import labelled_sites, tile_sites
from rspipe.datasets.verdicts.reviewed import reviewed_sites
from rspipe.datasets.verdicts.sites import Site
from rspipe.inventory.runs import is_run_folder
from rspipe.settings.training import TrainSettings

log = logging.getLogger(__name__)

_MOST_SITES = 300  # of 1 to 8 MB; a short training could not show many more
_SHARES = (4, 1, 0)


def read_sites(
    settings: TrainSettings, model_m: float, tiles: Sequence[Path] = (), other_tiles: Sequence[Path] = ()
) -> tuple[list[Site], list[Site]]:
    """The sites to learn from, and those to hold out: a training set's `other_tiles`, or else a fifth."""
    held_out = []
    if tiles:
        sites = _first(tile_sites(settings, model_m, tiles), _MOST_SITES)
        held_out = _first(tile_sites(settings, model_m, other_tiles), _MOST_SITES // 4)
    else:
        read = reviewed_sites if _is_inventory(settings.data) else labelled_sites
        sites = _first(read(settings, model_m), _MOST_SITES)
    if not any(site.empty is not None or len(site.outlines(TURBINE, FALSE)) for site in sites):
        raise InputError(settings.data, "holds no turbine and no false box that lies on the images' data")
    return (sites, held_out) if any(len(site.outlines(TURBINE, FALSE)) for site in held_out) else _split(sites)


def _is_inventory(path: Path) -> bool:
    if path.suffix.lower() == ".gpkg" and path.is_file():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=60)) as database:
            return {("detections",), ("scenes",)} <= set(database.execute("SELECT table_name FROM gpkg_contents"))
    return is_run_folder(path)


def _first(sites: Generator[Site, None, None], most: int) -> list[Site]:
    with closing(sites):
        taken = list(islice(sites, most + 1))
    if len(taken) > most:
        log.info("There are over %d sites; those with the most corrections are taken.", most)
    return taken[:most]


def _split(sites: list[Site]) -> tuple[list[Site], list[Site]]:
    """Sites that share an object stay together. Those with false boxes, turbines or neither are dealt apart."""
    names = [site.marks.names[np.isin(site.marks.verdicts, (TURBINE, FALSE))] for site in sites]
    counts = np.array([len(each) for each in names])
    objects = np.unique(np.concatenate(names), return_inverse=True)[1]
    size, owners = len(sites) + len(objects), np.repeat(np.arange(len(sites)), counts)
    links = coo_array((np.ones(len(objects)), (owners, len(sites) + objects)), (size, size))
    groups = csgraph.connected_components(links, directed=False)[1][: len(sites)]
    weights = np.bincount(groups, counts).astype(int)
    kinds = np.sign(weights) + np.sign(np.bincount(groups, [len(site.outlines(FALSE)) for site in sites]))
    is_held_out, random = np.zeros(len(weights), bool), np.random.default_rng(0)
    for kind in range(3):
        dealt = deal(np.maximum(weights[kinds == kind], 1).tolist(), _SHARES, random)
        is_held_out[kinds == kind] = [split != "train" for split in dealt]
    learnt = [site for site, held in zip(sites, is_held_out[groups], strict=True) if not held]
    return learnt, [site for site in sites if site not in learnt]
