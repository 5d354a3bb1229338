"""Machine operations that Numba lacks, for kernels that scan text many bytes at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Cached kernels hold copies of this code. Naming ironsketch.jit here puts the file into the digest that renews them.

WINDOW = 64  # a mask describes this many bytes, so a text needs as many spare bytes after its end
_WORD = ir.IntType(64)


def _load(context: Any, builder: Any, signature: Any, arguments: Any, kind: Any, size: int) -> Any:
    text = context.make_array(signature.args[0])(context, builder, arguments[0])
    position = context.cast(builder, arguments[1], signature.args[1], types.int64)
    if context.enable_boundscheck:
        for byte in (position, builder.add(position, _WORD(size - 1))):
            cgutils.do_boundscheck(context, builder, byte, text.nitems)
    return builder.load(builder.bitcast(builder.gep(text.data, [position]), kind.as_pointer()), align=1)


@intrinsic
def word_at(_typing: Any, text: Any, position: Any) -> Any:
    """Eight bytes as a number, the first of them lowest."""
    return types.uint64(text, position), partial(_load, kind=_WORD, size=8)


def byte_mask(first: str, last: str) -> Callable[..., Any]:
    """Make `mask(text, position)`, whose bit i says that `first <= text[position + i] <= last`."""
    vector = ir.VectorType(ir.IntType(8), WINDOW)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = _load(context, builder, signature, arguments, vector, WINDOW)
        above_first = builder.sub(window, vector([ord(first)] * WINDOW))
        inside = builder.icmp_unsigned("<=", above_first, vector([ord(last) - ord(first)] * WINDOW))
        return builder.bitcast(inside, _WORD)

    return intrinsic(lambda _typing, text, position: (types.uint64(text, position), generate))


def _word_operation(emit: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0])

    return intrinsic(lambda _typing, word: (types.uint64(types.uint64), generate))


trailing_zeros = _word_operation(lambda builder, word: builder.cttz(word, cgutils.false_bit))  # 64 for 0
leading_zeros = _word_operation(lambda builder, word: builder.ctlz(word, cgutils.false_bit))
count_ones = _word_operation(lambda builder, word: builder.ctpop(word))


@intrinsic
def digit_pair(_typing: Any, left: Any, right: Any) -> Any:
    """The values of two words of eight digits each, worked out side by side in one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = ir.VectorType(_WORD, 2)
        vector = words([0, 0])
        for lane, word in enumerate(arguments):
            vector = builder.insert_element(vector, word, _WORD(lane))
        vector = builder.and_(vector, words([0x0F0F0F0F0F0F0F0F] * 2))
        for half, base in ((8, 10), (16, 100), (32, 10000)):  # neighbours are joined in pairs, then fours, then all
            count = 64 // half
            lanes = ir.VectorType(ir.IntType(2 * half), count)
            vector = builder.mul(builder.bitcast(vector, lanes), lanes([base << half | 1] * count))
            vector = builder.lshr(vector, lanes([half] * count))
        values = [builder.extract_element(vector, _WORD(lane)) for lane in range(2)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


@intrinsic
def high_product(_typing: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), _WORD)

    return types.uint64(types.uint64, types.uint64), generate
