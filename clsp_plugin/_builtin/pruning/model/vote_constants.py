"""The numbers of the model of votes. All are empirical, chosen on the data of docs/results.md."""

# A voter is a rule if this share of at least so many votes is for one class.
RULE_SHARE, FEWEST_RULE_VOTES = 0.95, 10
# Two voters are copies if they share this much of their votes. Careful people come close to that,
# and two rules for one class do not, unless they test the same thing.
SAME_VOTER, SAME_RULE, FEWEST_SHARED_VOTES = 0.98, 0.8, 20
MOST_VOTER_PAIRS = 20_000_000
# Reliabilities and the rows' classes are fitted in turn, each time by this many steps of EM.
VOTER_STEPS = 30
# The votes of an average voter that each one's record starts with.
VOTER_PRIOR = 8.0
# Reliability is measured against the other voters, who are not the truth. So it counts only within
# this range, and all weights shrink alike until that of the usual voter is at most the last.
TRUSTED, MOST_USUAL = (0.3, 0.9), 0.6
# Below this reliability, a voter is no part of the usual.
LEAST_USEFUL = 0.1
# Against the features, a vote counts for this much of its log-odds.
VOTE_WEIGHT = 0.6
# Above this usual reliability, voters have ever fewer mistakes to share.
CAREFUL = 0.8
# People guess common classes more often, by this power of their frequency.
GUESS_POWER = 0.25
# The chance that a row's features mislead is one half among voters who never disagree. It falls
# with their disagreement, at this slope, to this floor.
MISLEADING_SLOPE, LEAST_MISLEADING = 3.0, 0.03
# Mistakes that nothing can measure. A rule reads the example, as the features do, and shares more.
DOUBT_OF_PEOPLE, DOUBT_OF_RULES = 0.35, 0.8
# It applies this many times if nothing but the votes predicts the class.
DOUBTS_IF_ALONE = 2
# The worst error applies that doubt this many times.
FURTHER_DOUBT = 1.25
