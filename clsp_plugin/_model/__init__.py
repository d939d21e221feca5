"""Each candidate's probability of being the true label, found without true labels.

docs/model.md explains the steps, and `label_model` takes them. The rows are put in an `order` of
their own, without `copies`. Each of the `terms` guesses a row's class from the other rows,
`calibration` mixes the guesses into probabilities, `set_model` says how false candidates arise,
and `rounds` alternates between them. `explanations` adds what else could have made the same sets.
"""
