"""Machine operations that Numba lacks, for kernels that scan text many bytes at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# Cached kernels hold copies of this code. Naming ironsketch.jit here puts the file into the digest that renews them.

WINDOW = 64  # a mask describes at most this many bytes, so a text needs as many spare bytes after its end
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


def byte_mask(first: str, last: str, width: int = WINDOW) -> Callable[..., Any]:
    """Make `mask(text, position)`, whose bit i, below `width`, says that `first <= text[position + i] <= last`."""
    vector = ir.VectorType(ir.IntType(8), width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        window = _load(context, builder, signature, arguments, vector, width)
        above_first = builder.sub(window, vector([ord(first)] * width))
        inside = builder.icmp_unsigned("<=", above_first, vector([ord(last) - ord(first)] * width))
        return builder.zext(builder.bitcast(inside, ir.IntType(width)), _WORD)

    return intrinsic(lambda _typing, text, position: (types.uint64(text, position), generate))


def _word_operation(emit: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return emit(builder, arguments[0])

    return intrinsic(lambda _typing, word: (types.uint64(types.uint64), generate))


trailing_zeros = _word_operation(lambda builder, word: builder.cttz(word, cgutils.false_bit))  # 64 for 0
leading_zeros = _word_operation(lambda builder, word: builder.ctlz(word, cgutils.false_bit))
count_ones = _word_operation(lambda builder, word: builder.ctpop(word))


@intrinsic
def high_product(_typing: Any, left: Any, right: Any) -> Any:
    """The upper half of a 128-bit product."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(factor, wide) for factor in arguments))
        return builder.trunc(builder.lshr(product, wide(64)), _WORD)

    return types.uint64(types.uint64, types.uint64), generate
