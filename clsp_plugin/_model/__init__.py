"""Each candidate's probability of being the true label, found without true labels.

docs/methods.md explains the steps. `predictors` guesses a row's class from the other rows,
`calibration` turns the guesses into probabilities, `set_model` says how false candidates arise,
`rounds` takes one turn through them, and `posterior` takes several and checks the outcome.
"""
