"""A hint to the processor, for kernels that visit rows out of order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_WORD, _BYTES = ir.IntType(32), ir.IntType(8).as_pointer()
_READ, _ALL_LEVELS, _DATA = _WORD(0), _WORD(3), _WORD(1)


@intrinsic
def prefetch(_typing: Any, array: Any, position: Any) -> Any:
    """Start to load an element, counted through the flat array. A position past its end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), _BYTES)
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, _WORD, _WORD, _WORD])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [_BYTES], kind)
        builder.call(hint, [address, _READ, _ALL_LEVELS, _DATA])

    return types.void(array, types.uint64), generate
