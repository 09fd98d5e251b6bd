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

# The forward search.

# About how often noise may pass for a first column, for a later one, and for a pair. A false first
# column turns "nothing" into a finding, and pairs are tried after single columns have failed.
FALSE_FIRST, FALSE_NEXT, FALSE_PAIR = 0.02, 0.05, 0.004
SHORTLIST = 3  # candidates merged at a step: the merge costs little, so it seldom upsets the order
PAIRS_ON_TRIAL = 3  # each takes a pass over the rows
JOINT_LEAVES = 64  # twice the default number of segments
JOINT_TOLERANCE = 0.005  # looser than a merge's: every segment multiplies the next step's cells
REFINING_ROUNDS = 3  # of moving cells to the nearest centre; later rounds move few
FITTING_ROUNDS = 3  # of proportional fitting, for the same reason
LEVEL_STRETCHES = 4  # an ordered level's effect starts from that of its quarter of the range
LEAST_ROWS = 0.1  # no share falls below that of this many rows: none shows a class impossible
MOST_CANDIDATES = 500  # of more, a step tries those that a cheap screen puts first
# The search for pairs is quadratic in the columns, and a pair's table in their levels.
MOST_PAIRED_COLUMNS, MOST_PAIRED_LEVELS, MOST_PAIRED_CELLS = 64, 32, 20_000_000
# Light rows count as evidence for up to so many times their weight. Without a bound, any column
# that sets one very heavy row apart would seem real, since it mends the shares of all the others.
MOST_LIGHTNESS = 4
CLOSE_RIVAL = 0.75  # of the best gain before merging: a candidate with less is not worth merging
SHARP_CUT = 16  # times what noise gains: four standard errors, beyond the price of choosing the cut
SHARP_ROUNDS = 2  # of cutting bins in two: enough to set a narrow peak apart
MOST_KINDS = 8  # combinations of special values that stay apart through all the later steps

# Merging the steps of a search again, with a tree as guide. That takes longer than the search.

INTERACTION = 0.05  # of the gain: additive tables stay well under it, and tables of rules pass it
REGRET = 0.01  # of the gain: if a chosen column would add this much again, merging lost much
GUIDE_LEAVES = 32  # with more, the steps between have more states than they may keep apart
GUIDE_ROWS = 10  # half a segment's: the last merge joins like leaves, so they may be small

# A split in two.

# A gain on the fitted rows overstates that on new rows by twice what noise alone gains (Mallows).
OPTIMISM = 2
FINE_BINS = 256  # of a number: each code still fits a byte
DIGIT_PRICE = 0.5  # of each further digit in a cut, in what noise gains: near ties go to round ones
# A cut that gains so many times what noise gains less than another is e times less likely. A
# likelihood would say 2; it is more because a step only approximates a slope.
CUT_DOUBT = 3
UNLIKELY_CUT = 0.2  # of the best one's likelihood: below it, a cut is not taken however round
DISTINCT_CUTS = 0.12  # of a table's rows lie between two cuts that are offered as choices
SORTING_ROWS = 10  # levels are sorted by shares shrunk this far, so rare ones join the larger half
AXIS_ROUNDS = 3  # of power iteration: the axis only starts the search, which then turns it

# The tree of segments.

FALSE_TREE = 0.02  # about how often noise may be split; the folds share rows, so it is no bound
TREE_FOLDS = 5  # as in the forward search
ENOUGH_HELD_OUT = 20_000  # rows outside the commonest class: further folds would only cost time
LEAF_ROWS, LEAF_SHARE = 20, 0.1  # the default `min_size`: so many rows, or that share of a few
PARENT_ROWS = 2  # a node's shares are pulled toward its parent's, so that none is 0 or 1
TREE_TOLERANCE = 0.001  # of the held-out gain, given up for fewer: the user's cap does the rest
BEAM_LEAVES = 320  # in all the trees of a size: 40 trees of eight leaves, and fewer of larger ones
BEAM_CELLS = 10**6  # in the tables of all those trees' new nodes, which narrows the beam likewise
BEAM_CODES = 10**8  # read for them, likewise
BEAM_LEAD = 1  # standard errors by which the beam must beat the greedy tree, as in CART's pruning
LEAST_BEAM = 4  # trees share their nodes, so a beam this wide reads little more than one tree
BEAM_VARIABLES, BEAM_CUTS = 5, 3  # a node of a beam offers its best variables, each cut some ways
