"""Feed an extractor: decode ahead of it, and shrink its batch when memory runs out."""

from collections.abc import Iterator, Sequence

import numpy as np

from .._core.errors import ClspError, is_out_of_memory, say
from .._core.inputs import Floats, to_numpy
from .._core.prefetch import WORKERS, map_ahead
from .extractor import Encoder
from .images import Images
from .pixels import Pixels

# Of decoded pixels, for the batch and again for those that wait. Big photos make short batches.
BATCH_BYTES = 256 * 2**20
# No JPEG is decoded smaller than this, so those of ordinary data sets are never reduced.
_LEAST_SIDE = 448


class Feeder:
    def __init__(self, images: Images, encoder: Encoder, name: str) -> None:
        self.encoder = encoder.for_files() if images.are_files else encoder
        self._images, self._name = images, name
        self._size = encoder.batch * encoder.batches_per_call
        self._side = max(_LEAST_SIDE, 2 * encoder.side) if encoder.side else None

    def features(self, rows: Sequence[int]) -> Iterator[Floats]:
        """The features of `rows` in order, a batch at a time."""
        batch: list[Pixels] = []
        held = 0
        for image in self._decoded(rows):
            batch.append(image)
            held += image.nbytes
            if len(batch) >= self._size or held >= BATCH_BYTES:
                yield self.encode(batch)
                batch, held = [], 0
        if batch:
            yield self.encode(batch)

    def encode(self, batch: Sequence[Pixels]) -> Floats:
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
                say(f"out of memory; continuing with {self._size} images at a time")
        return np.concatenate(parts)

    def _encode_once(self, batch: Sequence[Pixels]) -> Floats:
        features = to_numpy(self.encoder(batch)).astype(np.float32)
        if features.ndim != 2 or len(features) != len(batch):
            raise ClspError(
                f"The extractor {self._name} gave shape {features.shape} for {len(batch)} images. "
                "It must give one vector per image."
            )
        return features

    def _decoded(self, rows: Sequence[int]) -> Iterator[Pixels]:
        images, largest = self._images, 0

        def decode(row: int) -> Pixels:
            return images.decode(row, self._side)

        def ahead() -> int:
            return max(WORKERS, min(self._size, BATCH_BYTES // largest) if largest else 0)

        # Arrays need no decoding, and a script's own data set may not be safe in threads.
        for image in map_ahead(decode, rows, ahead) if images.are_files else map(decode, rows):
            largest = max(largest, image.nbytes)
            yield image
