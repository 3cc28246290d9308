# `flags` default to ("-O",), `budget` to 1024 and `effort` to 1.

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypeAlias, final

__all__ = [
    "Comparison",
    "Constant",
    "Error",
    "Filler",
    "FlagError",
    "InternalError",
    "InvalidModuleError",
    "LimitError",
    "Linked",
    "OptimizerWarning",
    "Prepared",
    "RefusedError",
    "Split",
    "UnsupportedError",
    "VerifyError",
    "__version__",
    "link",
    "optimize",
    "preamble",
    "specialize",
    "verify",
]
__version__: str

_Data: TypeAlias = bytes | bytearray
_Value: TypeAlias = bool | int | float | str
_Values: TypeAlias = Mapping[int, _Value] | Mapping[str, _Value] | Mapping[int | str, _Value]

class Error(Exception): ...
class FlagError(Error): ...
class InvalidModuleError(Error): ...
class UnsupportedError(Error): ...
class LimitError(Error): ...
class RefusedError(Error): ...
class VerifyError(Error): ...
class InternalError(Error): ...
class OptimizerWarning(UserWarning): ...

def optimize(data: _Data, flags: Sequence[str] = ...) -> bytes: ...

@final
class Linked:
    @property
    def modules(self) -> list[bytes]: ...
    def report(self, pipeline: int = 0) -> list[dict[str, Any]]: ...

def link(
    modules: Sequence[_Data],
    flags: Sequence[str] = ...,
    *,
    pipelines: Sequence[Sequence[int | tuple[int, str]]] | None = None,
) -> Linked: ...

@final
class Constant:
    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str | None: ...
    @property
    def type(self) -> str: ...
    @property
    def default(self) -> _Value: ...

@final
class Prepared:
    def __new__(cls, data: _Data, flags: Sequence[str] = ...) -> Prepared: ...
    @property
    def constants(self) -> list[Constant]: ...
    def specialize(self, values: _Values, *, freeze_rest: bool = False) -> bytes: ...

def specialize(
    data: _Data, values: _Values, flags: Sequence[str] = ..., *, freeze_rest: bool = False
) -> bytes: ...

@final
class Split:
    @property
    def shader(self) -> bytes: ...
    @property
    def compute(self) -> bytes | None: ...
    @property
    def manifest(self) -> dict[str, Any]: ...

def preamble(
    data: _Data,
    set: int,
    binding: int,
    flags: Sequence[str] = ...,
    *,
    budget: int = ...,
    hoist_position: bool = False,
    entry_point: str | None = None,
) -> Split: ...

@final
class Filler:
    def __new__(cls, compute: _Data, values: _Values | None = None) -> Filler: ...
    def fill(self, inputs: Sequence[_Data]) -> bytes: ...

@final
class Comparison:
    @property
    def verdict(self) -> Literal["same", "different", "unknown"]: ...
    @property
    def inputs(self) -> str | None: ...
    def __bool__(self) -> bool: ...

def verify(
    a: _Data,
    b: _Data,
    *,
    fast_math: bool = False,
    seed: int = 0,
    effort: int = ...,
    values: _Values | None = None,
    default_spec_constants: bool = False,
) -> Comparison: ...
