"""Settings of the size thresholds that send the 200-row sample down each of the large paths."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from pdlogit.runtime import thresholds

NEVER = 10**15
CODED = {"CODED_WORK": 0}

PATHS = {
    "spelt out": {"CODED_WORK": NEVER, "ELIMINATED_COLUMNS": NEVER},
    "merged factors": CODED,
    "sparse tables": CODED | {"MERGED_CELLS": 0, "SPARSE_CELLS": 0},
    "eliminated": CODED | {"ELIMINATED_COLUMNS": 0},
    "blocks": CODED
    | {"BLOCK_ROWS": 64, "LEAST_BLOCK_ROWS": 64, "IN_PLACE_ROWS": 0, "CLUSTER_CELLS": 20}
    | {"THREADED_TEXT_ROWS": 0, "THREADED_SCAN_ROWS": 0, "THIN_ROWS": 0}
    | {"THREADED_GATHER_ROWS": 0},
    "collapsed": {"COLLAPSE_ROWS": 0, "COLLAPSE_SHARE": 2},
    "hashed": {"COLLAPSE_ROWS": 0, "COLLAPSE_SHARE": 2, "COLLAPSE_TABLE_CELLS": 0},
    "sparse border": CODED
    | {"ELIMINATED_COLUMNS": 0, "SPARSE_BORDER_COLUMNS": 0, "SPARSE_BORDER_SHARE": 2}
    | {"SPARSE_DIRECTIONS": 0, "KRONECKER_COLUMNS": 0},
    "secants": {"CHEAP_CURVATURE_CELLS": 0},
}


@contextmanager
def forced(settings):
    with ExitStack() as stack:
        for name, value in settings.items():
            stack.enter_context(patch.object(thresholds, name, value))
        if "COLLAPSE_ROWS" in settings:  # The glimpse would see that few rows have twins.
            stack.enter_context(patch("pdlogit.matrix.collapse._repeats", lambda rows: True))
        yield
