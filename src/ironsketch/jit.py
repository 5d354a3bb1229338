"""Numba decorators that let one loop serve many kinds of row and store, and still hit the disk cache."""

import functools
import inspect
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.datamodel import default_manager, models
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import overload_method, register_jitable

from ironsketch import kernel_cache
from ironsketch.collector import collector_paused

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=type)
# Compiled code mixes Python ints and NumPy's freely, where a type checker would not.
Integer: TypeAlias = Any

# Reordering sums lets loops vectorise. The flags left out would break NaN and infinity checks.
_REORDER = {"reassoc", "contract", "nsz"}
_implementations: dict[str, dict[type, Callable[..., Any]]] = {}
_record_names: set[str] = set()


def _options(*, allocates: bool = False, reorder: bool = False) -> dict[str, Any]:
    # Without Numba's runtime there is no reference counting, which otherwise dominates short rows.
    options = {"_nrt": allocates, "fastmath": _REORDER if reorder else False, "error_model": "numpy"}
    return options | {"no_cfunc_wrapper": True}  # a second copy, for passing the function as a value


class _KernelLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module do all that these would."""
        module.data_layout = self._codegen._data_layout


class _ForLinking(_KernelLibrary):
    """Code that is only ever run as a copy inside a kernel."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_specific(self) -> None:
        # Emit no machine code: it takes time, and a kernel would call it in place of its own optimised copy.
        self._finalized = True
        self._get_module_for_linking()  # keeps a copy for the kernels
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_specific()


class _KernelCompiler(Compiler):
    library_class = _KernelLibrary

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = self.library_class(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        with collector_paused():
            return super().compile_extra(function)


class _CalleeCompiler(_KernelCompiler):
    """Leaves optimising to the kernel that links the function in. Numba would do it again at every level of calls."""

    library_class = _ForLinking


class _WholeRecord(models.TupleModel):
    """Passes a record as one argument. Numba would take each of its arrays apart, into seven, at every call."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    def from_argument(self, builder: Any, value: Any) -> Any:
        return value


def _record_model(manager: Any, record: Any) -> Any:
    """Other packages' tuples keep their convention, on which their cached code relies."""
    is_ours = record.instance_class.__module__.partition(".")[0] == __package__
    return (_WholeRecord if is_ours else models.TupleModel)(manager, record)


default_manager.register(numba.types.NamedTuple, _record_model)


class _KernelCache(NullCache):
    """Numba's own cache misses edits to callees and constants, has no lock, and needs write access to be read."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, arguments: Any, context: Any) -> Any:
        content = kernel_cache.read(self._file_name(arguments, context.codegen()))
        if content is None:
            return None
        rtsys.initialize(context)  # all that compiled code needs; Numba would load its whole compiler too
        return CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:
            kernel_cache.write(self._file_name(arguments, compiled.codegen), dumps(compiled._reduce()))

    def _file_name(self, arguments: Any, codegen: Any) -> str:
        machine = numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple(), numba.config.BOUNDSCHECK
        inputs = self._function, str(arguments), _records_in(arguments), machine, Path(__file__).read_bytes()
        return f"{self._function.__name__}-{kernel_cache.digest(inputs)}"


def _records_in(types: Any) -> list[type]:
    """The NamedTuples among some Numba types, whose methods a kernel may call."""
    tuples = [kind for kind in types if isinstance(kind, numba.types.BaseTuple)]
    return [record for kind in tuples for record in (getattr(kind, "instance_class", tuple), *_records_in(kind))]


def _callee_options(*, reorder: bool, inlined: bool = True) -> dict[str, Any]:
    return {"forceinline": inlined, "pipeline_class": _CalleeCompiler, **_options(reorder=reorder)}


def kernel(*, allocates: bool = False, reorder: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls. It releases the GIL and is cached on disk.

    Args:
        allocates: the function creates or returns arrays.
        reorder: floating-point sums may be reordered.
    """

    def compile_lazily(function: Function) -> Function:
        vars(function)["jit_options"] = allocates, reorder
        options = _options(allocates=allocates, reorder=reorder)
        dispatcher = numba.njit(nogil=True, pipeline_class=_KernelCompiler, **options)(function)
        dispatcher._cache = _KernelCache(function)
        return dispatcher

    return compile_lazily


def inline(*, reorder: bool = False) -> Callable[[Function], Function]:
    """Let kernels call a function that allocates nothing. It stays a plain Python function too."""
    return functools.partial(_register_callee, reorder=reorder, inlined=True)


def subroutine(*, reorder: bool = False) -> Callable[[Function], Function]:
    """Like `inline`, for a long function with several callers: one copy serves them all."""
    return functools.partial(_register_callee, reorder=reorder, inlined=False)


def _register_callee(function: Function, *, reorder: bool, inlined: bool) -> Function:
    vars(function)["jit_options"] = reorder, inlined
    return register_jitable(**_callee_options(reorder=reorder, inlined=inlined))(function)


def compiled_methods(record: Record) -> Record:
    """Let kernels call the public methods of a NamedTuple. Numba picks the method by the tuple's class.

    A method's name hides a field of that name in every tuple that a kernel reads.
    """
    if not getattr(record, "_fields", ()) or record.__name__ in _record_names:
        # Numba tells tuples apart by name and fields alone, and would run the other class's code.
        raise TypeError(f"{record.__name__} needs at least one field and a name of its own")
    _record_names.add(record.__name__)
    for name, method in vars(record).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            method.__annotations__ = {}  # Numba demands equal signatures of same-named methods, annotations too
            if name not in _implementations:
                _register_chooser(name, method)
            _implementations[name][record] = method
    return record


def _register_chooser(name: str, first: Callable[..., Any]) -> None:
    by_class = _implementations[name] = {}

    @overload_method(numba.types.BaseNamedTuple, name, jit_options=_callee_options(reorder=True))
    @functools.wraps(first)
    def choose(self: Any, *_arguments: Any) -> Callable[..., Any] | None:
        return by_class.get(self.instance_class)
