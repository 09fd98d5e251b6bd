"""The tuning constants of merging and of the searches, each with its reason.

Size limits are not tuning: each stands beside the check that enforces it.
"""

# Every cut that held-out rows choose.

# A group's shares are estimated, which costs about one row's error on new rows. Held-out rows have
# paid that already, so this only settles near ties in favour of fewer groups.
GROUP_PRICE = 0.5
# At full leniency, just enough to keep levels of equal shares together.
LENIENT_PRICE = 0.02
# Splitting levels that are truly alike seldom seems to save this many rows' error.
SURE_GROUP = 12
# A group's counted shares are pulled toward the overall ones by this many rows, so none is 0 or 1.
PRIOR_ROWS = 1

# The default merge.

FALSE_ALARMS = 0.025  # how often noise may pass the test: half of 5%, as the test is approximate
LENIENT_P = 0.5  # past it, levels differ less than noise usually does, and leniency finds nothing
LENIENT_TRUST = 0.4  # at full leniency, shrinking leaves at least this much of what was counted
MOST_COPIES = 200  # of a customer's row; so many would multiply the chi-square of noise by as much
DEFAULT_GROUPS = 32  # more cannot be read, and seldom predict better
# Of the whole gain: a group that adds less is not worth reading. Smoothing already holds runs back.
SET_SHARE, RUN_SHARE = 0.006, 0.003
MERGE_LEAVES = 48  # half as many again as the groups: Ward's tree is cubic in its leaves
POOL_SIZES = (0, 2, 4, 8, 16, 32)  # levels under so many rows may be pooled; 32 can stand alone
BAND_LEVELS = 20  # the shares of the levels of one size are trusted halfway at this many levels
MOST_STRENGTH = 4096  # even a faint signal must leave the levels apart, for the tree to order them
RUN_BLOCKS = 256  # an ordered feature is cut at up to so many places: the search is quadratic
RUN_CELLS = 2_000_000  # and at fewer with many classes, so that all runs × classes stay within this
STIFFNESSES = tuple(4.0**power for power in range(-2, 8))  # from no smoothing to a flat line
RUN_STRENGTHS = (2, 16, 128)  # a run's rate may be far from the overall one, or close to it
USUAL_JUMPS = (2, 6, 20)  # how many jumps a column may be expected to have
BLEND_ROWS = 10  # rows' error that it takes to move the blend of drift and jumps far from half
MOST_FLATTERY = 20  # bounds what one row, alone in its level, can weigh in that choice
GRID_CLEARANCE = 0.04  # of the rows, just under a bin: a quantile nearer to a cut is left out
GRID_PRICE = 2  # rows' error that fine cuts must save over the usual bins: they have seen the noise
TURN_PRICE = 10  # rows' error that a peak or a valley must save over a monotone trend
CODES_EVIDENCE = 5  # standard errors: numbers are read as codes only on clear evidence
CODES_GAIN = 1.5  # or when many values predict this much better apart than in blocks

# A given number of groups.

EXACT_LEVELS = 1_000  # runs are exact up to here, with a table of 8 MB
FIXED_LEAVES = 1_024  # enough for the most groups allowed
MOVING_ROUNDS = 100  # moving levels settles far sooner; this bounds the worst case
SOLVER_SECONDS = 10  # for the rare sizes that only an integer programme can share out

# The path of merges.

PATH_CUTS = 100  # more rows than a plot can show apart
BEST_PATH_GROUPS = 40  # each number of groups is a search of its own
PATH_FOLDS = 5  # each builds a whole linkage tree again
