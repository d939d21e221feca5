"""Each candidate's probability of being the true label, found without true labels.

docs/methods.md explains the steps, and `label_model` takes them. Each of the `terms` guesses a
row's class from the other rows, `calibration` mixes the guesses into probabilities, `set_model`
says how false candidates arise, `rounds` alternates between them, and `checks` judges the outcome.
"""
