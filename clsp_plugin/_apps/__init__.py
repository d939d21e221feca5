"""The commands of `clsp`, by who uses them."""
