"""Each trial's random numbers: SplitMix64 (Steele, Lea and Flood 2014), whose whole state is a counter."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload_method, register_model

_INCREMENT = 0x9E3779B97F4A7C15
_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_LAST_SHIFT = 31
# Keeps a walk independent of anything else that is drawn from the same key.
_SALT = 0x57414C4B57414C4B
_WORD, _DOUBLE_WORD = ir.IntType(64), ir.IntType(128)


def open_streams(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stream for each key, and one number from [0, 1) that the stream will not repeat."""
    streams = _scramble(np.asarray(keys, dtype=np.uint64) ^ np.uint64(_SALT))
    return streams, (_scramble(streams) >> np.uint64(11)) * 2.0**-53


def _scramble(bits: np.ndarray) -> np.ndarray:
    for shift, multiplier in _ROUNDS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(_LAST_SHIFT))


class RandomType(types.Type):
    """The compiled form of `Random`: the address of one trial's counter, which needs no reference count."""


RANDOM = RandomType("Random")
register_model(RandomType)(models.OpaqueModel)


@intrinsic
def random_of(_: Any, streams: Any, trial: Any) -> Any:
    """The `Random` that draws from `streams[trial]`."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        counters = context.make_array(streams)(context, builder, arguments[0]).data
        return builder.bitcast(builder.gep(counters, [arguments[1]]), context.get_value_type(RANDOM))

    return RANDOM(streams, trial), generate


@intrinsic
def draw(_: Any, random: Any, count: Any) -> Any:
    """A uniform choice among `count`, and 64 further uniform bits: the two halves of one wide product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        counter = builder.bitcast(arguments[0], _WORD.as_pointer())
        bits = builder.add(builder.load(counter), _WORD(_INCREMENT))
        builder.store(bits, counter)
        for shift, multiplier in _ROUNDS:
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, _WORD(shift))), _WORD(multiplier))
        bits = builder.xor(bits, builder.lshr(bits, _WORD(_LAST_SHIFT)))
        product = builder.mul(builder.zext(bits, _DOUBLE_WORD), builder.zext(arguments[1], _DOUBLE_WORD))
        halves = [builder.trunc(half, _WORD) for half in (builder.lshr(product, _DOUBLE_WORD(64)), product)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(random, types.uint64), generate


@overload_method(RandomType, "random")
def _random(random):  # type: ignore[no-untyped-def]  # Numba wants the same signature twice
    return lambda random: np.int64(draw(random, 1 << 53)[0]) * 2.0**-53


@overload_method(RandomType, "integers")
def _integers(random, n):  # type: ignore[no-untyped-def]
    def integers(random, n):  # type: ignore[no-untyped-def]
        if n < 1:
            raise ValueError("random.integers(n) needs n >= 1")
        return np.int64(draw(random, n)[0])

    return integers if isinstance(n, types.Integer) else None
