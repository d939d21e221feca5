"""Every number that shapes the model's results, each with its reason.

Changing one changes what `auto` removes: raise its revision, and rerun the benchmarks.
"""

# Scaling

# Standard deviations. A column that is nearly always zero would otherwise dominate its few rows.
CLIP = 5.0

# Terms of evidence

# A few neighbors follow small classes, and many average out the false candidates.
NEIGHBOR_COUNTS = (10, 50)
# The kernel model costs their square per row, and keeps that many numbers per row.
LANDMARKS = 1000
# The Gaussian kernel is exp(-SHARPNESS) at the mean squared distance: a typical row hardly counts.
SHARPNESS = 3.0
# With more rows the kernel model takes too much memory, and neighbors are dense enough without it.
MOST_KERNEL_ROWS = 200_000
# An estimate that only accompanies another method does without it sooner, and with one copy.
MOST_KERNEL_ROWS_IF_QUICK = 20_000
# The ridge penalties to try, as multiples of the mean eigenvalue: the arguments of logspace.
PENALTIES = (-3, 3, 25)
# Per row. Nearer to interpolation, generalised cross-validation is too noisy to trust.
MOST_FREEDOM = 0.5
# Multiples of the class prior, added before the logarithm. With several, the fit can choose how
# hard a score near zero counts against a class, which is the end that pruning depends on.
REGRESSION_FLOORS = (0.02, 0.2, 2.0)
NEIGHBOR_FLOOR = 0.1

# Calibration

# The search starts with a little trust in every term, and with 2% of outliers.
FIRST_WEIGHT, FIRST_LOG_OUTLIERS = 0.3, -4
# No class may become impossible, and most rows must be left to the features.
LOG_OUTLIER_RANGE = (-9.0, -0.5)
# Stop on the gradient alone: one poor step, far from the optimum, also gains little.
CALIBRATION_STOP = {"maxiter": 60, "ftol": 0, "gtol": 1e-4}
# A dozen weights need no more held-out rows than these, or than fill this many cells.
FEWEST_CALIBRATION_ROWS = 5000
CALIBRATION_CELLS = 500_000

# The set model

# Rates come from the other folds, or a rare class would be fitted to the very sets it explains.
SET_MODEL_FOLDS = 5
# How many rows the overall false rate may be worth to a class, from under one to all of them.
PRIOR_WEIGHTS = (-0.5, 5, 23)
# Enough pairs of classes to tell how much their rates differ.
MOST_PAIRS = 200_000

# Rounds

# With fewer rows, too few are held out to calibrate anything.
FEWEST_ROWS = 20
# Per round: whether false rates depend on the class, and the round's share of the answer. More
# rounds only harden early mistakes. The last can swap two labels that nearly always appear
# together, and the one before it, which cannot, keeps that doubt in the answer.
ROUNDS = ((False, 0.0), (False, 0.3), (True, 0.7))
# Each fold is held out by one copy of the whole procedure. Copies run side by side, as many as
# fit in COPY_CELLS; large data needs only one to have enough held-out rows.
FOLDS = 10
COPY_CELLS = 5_000_000
# Above this the targets are sparse, which saves memory but is slower for few classes.
MOST_DENSE_CELLS = 20_000_000
# Not a small number: a user's sample of verified rows must not repeat our shuffle.
SEED = int.from_bytes(b"clsp folds", "big")
# A row is suspect if the features give one class outside its set more than all others together,
# and give the set less than this part of what the prior does.
SUSPECT = 0.5

# Checks of the outcome

# Standard errors by which a statistic must exceed zero, so that clean data rarely raises a doubt.
SIGNIFICANT = 3.0
# On large data a dependence can be significant and still too weak to matter.
NEGLIGIBLE_DEPENDENCE = 0.01
# How much more often than the typical label one must appear, where it is least expected, to be
# popular. The first rounds take such a label for a large class.
POPULAR = 0.3
# The checks look at a random part of the rows, so that their cost does not grow with the data.
CHECKED_ROWS = 5000
LEANING_CELLS = 20_000_000

# Temperatures. They flatten the probabilities where false candidates can pass for correct
# predictions. All are empirical, chosen on the cases of docs/benchmarks.md.

POPULAR_TEMPERATURE = 1.6
# Added where false rates are fitted per class.
BY_CLASS_WARMTH = 0.08
# Added instead, if larger, where neighbors share false candidates: a slope, and its cap.
DEPENDENCE_WARMTH, MOST_DEPENDENCE_WARMTH = 10, 0.2
# Added where false candidates follow the predicted probability: a slope, from this lean on.
LEAN_WARMTH, HARMLESS_LEAN = 6, 0.12
