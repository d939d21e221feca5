"""The core: `hookspecs` has the hooks, `registry` loads the plugins, `options` joins their options,
`dataset` is what a step sees, and `run` calls the steps. `adapter` describes a host and the
`TrainingSet` that every door starts from, and `other_data` how to give a host other data.
"""
