"""What `explain` works on in place of a GPU's arrays."""

from collections.abc import Iterable, Sequence

from lanewise.array import operands
from lanewise.array.layout import dense
from lanewise.interop.cuda.libraries import home_of
from lanewise.interop.cuda.stream import Stream
from lanewise.ir.dtypes import UINT8
from lanewise.report.copies import Copies, overlapping


class GpuCopies(Copies):
    """Copies on the GPU, with the originals' strides. Copies of arguments overlap as the originals do."""

    def __init__(self, home: frozenset[str], stream: Stream) -> None:
        super().__init__(home)
        self._stream = stream
        self._on_gpu: dict[int, tuple[object, object]] = {}
        """The original and its copy, by the `id` of either."""

    def of_arguments(self, arguments: Sequence[object]) -> list[object]:
        self._copy_together(operands.leaves(list(arguments)))
        return super().of_arguments(arguments)

    def copy(self, value: object) -> object:
        self._copy_together([value])
        return self._on_gpu[id(value)][1] if id(value) in self._on_gpu else super().copy(value)

    def _copy_together(self, values: Iterable[object]) -> None:
        stream = self._stream
        new = [x for x in values if id(x) not in self._on_gpu and home_of(x) == (stream.library, stream.ordinal)]
        for group in overlapping([x for x in map(stream.take, new) if x.layout.size], lambda x: x.bounds):
            low, high = group[0].bounds[0] // 8 * 8, max(array.bounds[1] for array in group)
            memory = stream.copy(low, dense((high - low,), UINT8)).owner
            for owner, address, layout in group:
                copy = stream.library.view(memory, layout._replace(offset=address - low))
                self._on_gpu[id(owner)] = self._on_gpu[id(copy)] = owner, copy
