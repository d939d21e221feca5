"""Feed an extractor: form its batches, and shrink them when memory runs out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .._core.errors import ClspError, is_out_of_memory, say
from .._core.inputs import Floats, to_numpy
from .extractor import Encoder
from .inputs import Inputs

# Of decoded inputs in one batch. Big photos make short batches.
BATCH_BYTES = 256 * 2**20


class Feeder:
    def __init__(self, inputs: Inputs, encoder: Encoder, name: str) -> None:
        self.encoder = encoder.for_files() if inputs.are_files else encoder
        self._inputs, self._name = inputs, name
        self._size = encoder.batch * encoder.batches_per_call

    def features(self, rows: Sequence[int]) -> Iterator[Floats]:
        """The features of `rows` in order, a batch at a time."""
        batch: list[Any] = []
        held = 0
        for one in self._inputs.stream(rows, self.encoder, lambda: self._size):
            batch.append(one)
            held += getattr(one, "nbytes", 0)
            if len(batch) >= self._size or held >= BATCH_BYTES:
                yield self.encode(batch)
                batch, held = [], 0
        if batch:
            yield self.encode(batch)

    def encode(self, batch: Sequence[Any]) -> Floats:
        parts, start = [], 0
        while part := batch[start : start + self._size]:
            try:
                parts.append(self._encode_once(part))
                start += len(part)
            except (RuntimeError, MemoryError) as error:
                if len(part) == 1 or not is_out_of_memory(error):
                    raise
                # Of one batch: a call of fewer batches would need just as much memory.
                self._size = min(len(part), self.encoder.batch) // 2
                say(f"out of memory; continuing with {self._size} {self._inputs.noun}s at a time")
        return np.concatenate(parts)

    def _encode_once(self, batch: Sequence[Any]) -> Floats:
        features = to_numpy(self.encoder(batch)).astype(np.float32)
        if features.ndim != 2 or len(features) != len(batch):
            raise ClspError(
                f"The extractor {self._name} gave shape {features.shape} for {len(batch)} "
                f"{self._inputs.noun}s. It must give one vector for each."
            )
        return features
