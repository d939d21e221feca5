"""The forms in which a script holds candidate sets, each read and written as an (n, C) table."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.inputs import Floats, Ints, Mask, to_numpy
from .._util.errors import ClspError
from .memory import is_mapped

# What reading or writing raises for an object that is not what it seemed.
MISFITS = (ValueError, TypeError, LookupError, RuntimeError, AttributeError, OverflowError)
_MOST_STACKED = 16


class MatrixView(ABC):
    rows: int
    part = ""
    """Which part of the object it is, as Python."""
    is_writable = False
    holds_fractions = False

    @abstractmethod
    def read(self, rows: Ints) -> Floats: ...

    @abstractmethod
    def write(self, rows: Ints, values: Floats) -> None: ...

    def overwrite(self, rows: Ints, sets: Mask | Floats, normalized: bool) -> None:
        """Give these rows other sets. With a mask, labels that stay keep their weights."""
        old = self.read(rows) if sets.dtype == bool else sets.astype(np.float64)
        least = np.where(old > 0, old, np.inf).min(axis=1, keepdims=True, initial=np.inf)
        absent = -1 if (self.read(np.arange(min(self.rows, 1000))) == -1).any() else 0
        values = np.where(sets, np.where(old > 0, old, least), absent)
        self.write(rows, values / values.sum(axis=1, keepdims=True) if normalized else values)


class Matrix(MatrixView):
    """An array or tensor on any device, a sparse matrix or a data frame."""

    def __init__(self, matrix: Any, part: str = "") -> None:
        self.rows, self.part = matrix.shape[0], part
        is_strided = str(getattr(matrix, "layout", "")) == "torch.strided"
        self.is_writable = is_strided or (isinstance(matrix, np.ndarray) and matrix.flags.writeable)
        if hasattr(matrix, "tocsr"):
            matrix = matrix.tocsr()
        self._matrix = matrix.detach() if is_strided else matrix
        if not (is_strided or hasattr(matrix, "tocsr")):
            self._matrix = to_numpy(matrix)
        self.holds_fractions = _are_floats(self._matrix)

    def read(self, rows: Ints) -> Floats:
        return _as_floats(self._matrix[rows])

    def write(self, rows: Ints, values: Floats) -> None:
        if is_mapped(self._matrix):
            raise ClspError("The sets are mapped from a file, and pruning would change it.")
        self._matrix[rows] = _like(self._matrix, values)


class Rows(MatrixView):
    """A list or dictionary with an item per example: a vector, its labels, or a record of those."""

    def __init__(self, items: Any, classes: int, are_labels: bool, field: Any = None) -> None:
        self._items, self._classes, self._field = items, classes, field
        self._keys = list(items) if isinstance(items, dict) else range(len(items))
        self.rows, self._are_labels = len(items), are_labels
        self.is_writable = isinstance(items, list | dict)
        self.holds_fractions = not are_labels and _are_floats(self._item(0))

    def _item(self, row: int) -> Any:
        item = self._items[self._keys[row]]
        return item if self._field is None else item[self._field]

    def read(self, rows: Ints) -> Floats:
        table = np.zeros((len(rows), self._classes))
        for line, item in enumerate(map(self._item, rows.tolist())):
            values = _as_floats(list(item) if isinstance(item, set | frozenset) else item)
            if not self._are_labels:
                table[line] = values.reshape(self._classes)
            elif (values != values.round()).any():
                raise ValueError("these are not labels")
            else:
                is_padding = (values < 0) | (values == self._classes)
                table[line, values[~is_padding].astype(int)] = 1
        return table

    def write(self, rows: Ints, values: Floats) -> None:
        # Items are replaced and not changed, since several rows may share one.
        for row, vector in zip(rows.tolist(), values, strict=True):
            new = _like(self._item(row), np.flatnonzero(vector > 0) if self._are_labels else vector)
            if self._field is not None:
                new = _with_field(self._items[self._keys[row]], self._field, new)
            self._items[self._keys[row]] = new


def _with_field(record: Any, field: Any, value: Any) -> Any:
    if isinstance(record, dict):
        return record | {field: value}
    items = [value if place == field else item for place, item in enumerate(record)]
    return getattr(record, "_make", type(record))(items)


def _are_floats(values: Any) -> bool:
    kind = values.dtype if is_array(values) else type(next(iter(values)))
    return "float" in str(kind)


def _as_floats(values: Any) -> Floats:
    array = to_numpy(values)
    if array.dtype.kind not in "biuf":
        raise TypeError("these are not numbers")
    return array.astype(np.float64)


def _like(model: Any, values: Any) -> Any:
    if hasattr(model, "new_tensor"):
        return model.new_tensor(values)
    if isinstance(model, np.ndarray):
        return values.astype(model.dtype)
    return type(model)(map(type(next(iter(model))), values.tolist()))


def is_array(value: Any) -> bool:
    """By its type alone, so that no code of the script's runs."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return bool(libraries & {"numpy", "torch", "scipy", "pandas", "jaxlib"}) and (
        hasattr(type(value), "shape") and not isinstance(value, np.generic | np.dtype)
    )


def readings(value: Any, rows: int, classes: int) -> Iterator[MatrixView]:
    """The ways in which `value` could hold the sets of at least `rows` examples."""
    if type(value) in (list, tuple, dict):
        if len(value) >= rows:
            yield from _of_items(value, classes)
    elif is_array(value):
        yield from _of_array(value, rows, classes)


def _of_array(array: Any, rows: int, classes: int, part: str = "") -> Iterator[MatrixView]:
    shape = tuple(array.shape)
    if len(shape) == 2:
        if shape[1] == classes and shape[0] >= rows:
            yield Matrix(array, part)
        if shape[0] == classes and shape[1] >= rows:
            yield Matrix(array.T, f"{part}.T")
        if (
            shape[0] == rows
            and 1 < shape[1] <= classes
            and "int" in str(getattr(array, "dtype", ""))
        ):
            yield Rows(array, classes, are_labels=True)
    elif shape == (rows * classes,):
        yield Matrix(array.reshape(rows, classes), f".reshape({rows}, {classes})")
    elif len(shape) == 1 and shape[0] >= rows and str(array.dtype) == "object":
        yield from _of_items(np.asarray(array), classes)
    elif len(shape) == 3 and shape[0] <= _MOST_STACKED and shape[1:] == (rows, classes):
        yield from (Matrix(array[place], f"[{place}]") for place in range(shape[0]))
    elif len(shape) == 3 and shape[1] <= _MOST_STACKED and shape[::2] == (rows, classes):
        yield from (Matrix(array[:, place], f"[:, {place}]") for place in range(shape[1]))


def _of_items(items: Any, classes: int) -> Iterator[MatrixView]:
    first = next(iter(items.values() if isinstance(items, dict) else items))
    fields: dict[Any, Any] = {None: first}
    if isinstance(first, dict | list | tuple) and len(first) <= _MOST_STACKED:
        fields |= first if isinstance(first, dict) else dict(enumerate(first))
    for field, item in fields.items():
        is_flat = len(item.shape) == 1 if is_array(item) else _is_list_of_numbers(item)
        if is_flat and len(item) == classes:
            yield Rows(items, classes, False, field)
        if is_flat and len(item) <= classes:
            yield Rows(items, classes, True, field)


def _is_list_of_numbers(item: Any) -> bool:
    is_list = isinstance(item, list | tuple | set | frozenset)
    return is_list and isinstance(next(iter(item), None), int | float | np.number | np.bool_)
