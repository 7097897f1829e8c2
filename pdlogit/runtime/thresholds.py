"""Every size at which the code takes another path to the same answer.

They were tuned on two cores, and change speed alone. Read them as `thresholds.NAME` at the time
of the call: the tests force each path by setting them. A saved fit depends on none.
"""


# Reading rows

#: Rows from which text columns are read on threads. Below it a thread costs more than it saves.
THREADED_TEXT_ROWS = 20_000
#: The same for scans of numbers, which are ten times as quick by the row.
THREADED_SCAN_ROWS = 200_000
#: The same for picking out scattered rows, which waits on memory.
THREADED_GATHER_ROWS = 100_000
#: Rows from which Arrow scans text for blanks. Hashing, which serves below it, is slow for ids.
SCANNED_TEXT_ROWS = 20_000
#: Rows from which identical ones are collapsed. Fewer are fitted sooner than they are compared.
COLLAPSE_ROWS = 3_000
#: Collapsing is kept if no more than this share of the rows is left.
COLLAPSE_SHARE = 0.7
#: Up to so many possible rows, all are counted in a table. Past it they are hashed.
COLLAPSE_TABLE_CELLS = 1 << 20

# The model matrix

#: Rows times columns squared, from which factors stay codes and are not spelt out as dummies.
CODED_WORK = 3_000_000
#: Small factors share one code while their table has no more cells: one count then serves all.
MERGED_CELLS = 256
#: The largest factor is eliminated from X'WX if it has more columns than this, with its slopes.
ELIMINATED_COLUMNS = 64
#: A table of two factors with more cells is mostly empty within one block, and is kept sparse.
SPARSE_CELLS = 1 << 20
#: With more other columns, and under this share of them filled in each level, the elimination
#: uses a sparse product, which is about a thousand times slower for each number than BLAS.
SPARSE_BORDER_COLUMNS, SPARSE_BORDER_SHARE = 400, 0.02
#: Up to so many columns, a multinomial's information is one product over all its outcomes.
KRONECKER_COLUMNS = 24
#: A block with no more dense columns, and no fewer rows, is multiplied by itself a column at a
#: time. BLAS would spend longer on repacking so thin a matrix than on the product.
THIN_COLUMNS, THIN_ROWS = 9, 10_000
#: Rows from which it pays to look whether the frame's columns can be used where they lie.
IN_PLACE_ROWS = 2_000

# Blocks of rows

#: Numbers in the dense part of a block: 16 MB, which stays in the shared cache.
BLOCK_CELLS = 1 << 21
#: Rows in a block, so that the vectors of a pass stay in a core's own cache.
BLOCK_ROWS = 80_000
#: The fewest rows in a block, below which NumPy's overhead outweighs the arithmetic.
LEAST_BLOCK_ROWS = 512
#: Cluster totals that are held at once.
CLUSTER_CELLS = 1 << 19

# Newton's method

#: Rows from which a fit to a sample, the pilot, is worth having as a start.
PILOT_FROM = 40_000
#: The pilot's share of the rows. An eighth costs one pass, and saves two or three.
PILOT_SHARE = 1 / 8
#: The most that a pilot holds, which bounds what a Dask fit brings to the client.
PILOT_CELLS, PILOT_ROWS = 6_000_000, 400_000
#: Passes that move only the levels of a large factor, where the pilot has few rows of each.
LEVEL_SWEEPS = 2
#: With fewer cells in the model matrix, curvature adds little to a pass, and every pass has it.
CHEAP_CURVATURE_CELLS = 20_000

# Separation

#: Directions from which the cone is searched with sparse matrices. Dense columns raise it.
SPARSE_DIRECTIONS = 50

# Groups

#: Padded rows in one batch of small models. A group may have a quarter of them.
BATCH_ROWS = 1 << 16
#: The most columns of a batched model. Wider ones gain nothing from sharing NumPy's overhead.
BATCH_COLUMNS = 30
