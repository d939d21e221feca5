"""What the label model hands to the rules."""

from dataclasses import dataclass

from .inputs import Floats, Ints


@dataclass(frozen=True, eq=False)
class Estimate:
    probabilities: Floats
    """Per candidate: that it is true, given that one of its row's is. Each row's sum to 1."""
    suspect_rows: Ints
    informative: bool
    """False if the features predict the sets no better than class frequencies do."""
    dependent: bool = False
    """True if false candidates depend on the example, which the model leaves out."""
    popular: bool = False
    """True if some label is a candidate far more often than the others, whatever the example."""
