"""The paper's tables and plots, measured again."""
