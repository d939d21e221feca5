"""A small table, and ways to look at what was read from it."""

import io

import numpy as np

CLEAN = "name,candidates,note\na,cat dog,1\nb,dog,2\nc,bird cat dog,3\nd,dog bird,4\n"
SETS = [{"cat", "dog"}, {"dog"}, {"bird", "cat", "dog"}, {"bird", "dog"}]


def sets_of(source):
    names = np.array(source.classes.names)
    return [set(names[row].tolist()) for row in source.sets.dense()]


def without(source, *names):
    """The file again, without these labels wherever another is left."""
    sets = source.sets
    gone = np.isin(np.array(source.classes.names)[sets.labels], names)
    kept = ~gone | (np.bincount(sets.rows, ~gone) == 0)[sets.rows]
    file = io.BytesIO()
    source.write(file, sets.where(kept))
    return file.getvalue()
