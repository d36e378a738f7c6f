"""Emitting vector code, one trial to a lane. LLVM fits the vectors to whatever the processor has."""

from typing import Any

from llvmlite import ir


class Lanes:
    """Arithmetic is the builder's own, on `width` unsigned 64-bit integers. Memory may hold narrower ones."""

    def __init__(self, builder: Any, width: int) -> None:
        self.builder = builder
        self._width = width
        self._words = ir.VectorType(ir.IntType(64), width)

    def constant(self, value: int) -> Any:
        return self._words([value] * self._width)

    def widen(self, vector: Any) -> Any:
        return self.builder.zext(vector, self._words)

    def halves(self, words: Any) -> tuple[Any, Any]:
        """The upper and the lower 32 bits."""
        return self.builder.lshr(words, self.constant(32)), self.builder.and_(words, self.constant(2**32 - 1))

    def load(self, address: Any) -> Any:
        return self.builder.load(self._vector_at(address), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self._vector_at(address), align=4)

    def gather(self, table: Any, indices: Any) -> Any:
        # Separate loads: on many processors the gather instruction is slower.
        vector = ir.VectorType(table.type.pointee, self._width)(None)
        for lane in map(ir.IntType(32), range(self._width)):
            address = self.builder.gep(table, [self.builder.extract_element(indices, lane)])
            vector = self.builder.insert_element(vector, self.builder.load(address), lane)
        return vector

    def _vector_at(self, address: Any) -> Any:
        return self.builder.bitcast(address, ir.VectorType(address.type.pointee, self._width).as_pointer())
