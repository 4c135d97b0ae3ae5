"""Kernel names: demangled, shortened for reading, and normalised for pairing.

One kernel is spelt differently by every tool. Traces keep it mangled, Nsight Compute drops
namespaces and prints `true` as `1`, Nsight Systems writes `(int)3`, rocprof appends `.kd`.
"""

import ctypes
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache

from gcl_sampler.support.console import clipped

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_CACHED_NAMES = 1 << 16
_LONGEST_PARSED = 20_000
_DEEPEST_TEMPLATE = 64

_AMD_SUFFIX = re.compile(r"(\.kd| \[clone \.\w+\])+$")
_OPENMP = re.compile(r"__omp_offloading_[0-9a-f]+_[0-9a-f]+_(.+?)_l(\d+)(?:_\w*)?$")
_NVHPC = re.compile(r"nvkernel_(.+?)_F\d+L(\d+)(?:_\d+)*$")
_TYPE_NAME_PREFIX = "typeinfo name for "  # SYCL names a kernel after a type
_ANONYMOUS = re.compile(r"\(anonymous namespace\)|<unnamed>|\bunnamed>")
_LAMBDA = re.compile(r"\{lambda\([^{}]*\)#(\d+)\}|\[lambda\([^\[\]]*\) \(instance (\d+)\)\]")
_CAST = re.compile(r"\([\w: ]+\)(?=-?\d)")
_QUALIFIER = re.compile(r"\b(?:const|volatile|class|struct|enum)\b")
_TOKEN = re.compile(r"::|[<>(),]|(?:[^<>(),:]|:(?!:))+")
_PLAIN = re.compile(r"-?\d+|(?:(?:unsigned|long|short|int|char|bool|float|double)[ *&]*)+")
_PLACEHOLDER = re.compile(r"\bT\d+\b")  # NVIDIA's tools print template parameters so
_SYCL_WRAPPER = "__pf_kernel_wrapper"
_LITERALS = {"true": "1", "false": "0"}


@lru_cache(maxsize=_CACHED_NAMES)
def demangle(name: str) -> str:
    """The C++ spelling of a mangled name; any other name comes back as it is."""
    name = _AMD_SUFFIX.sub("", name.strip().replace("\N{NO-BREAK SPACE}", " "))
    if not name.startswith("_Z") or not name.isascii():
        return name
    return _ask_runtime(name) or _leading_scopes(name) or name


@lru_cache(maxsize=_CACHED_NAMES)
def short_name(name: str, limit: int = 72) -> str:
    """The name without return type, namespaces and parameters, in at most `limit` characters."""
    if region := _offload_region(name):
        return clipped(f"{region[0]}:{region[1]}", limit)
    part = _parse(name)
    gist = _NamePart(part.word, [argument.gist() for argument in part.arguments])
    for text in (part.spelt(3), gist.spelt(3), gist.spelt(2), gist.spelt(1)):
        if len(text) <= limit:
            break
    return clipped(text, limit)


@lru_cache(maxsize=_CACHED_NAMES)
def function_key(name: str) -> str:
    """The bare function, which is all that every tool and programming model keeps."""
    region = _offload_region(name)
    return region[0] if region else re.sub(r"#\d+$", "", _parse(name).word)


def family_key(name: str) -> str:
    """The function without case, underscores or the word "kernel": `copy_kernel` is `Copy`."""
    letters = function_key(name).lower().replace("_", "")
    return letters.removesuffix("kernel").removeprefix("kernel") or letters


@lru_cache(maxsize=_CACHED_NAMES)
def instance_key(name: str) -> str:
    """The function with its template arguments, spelt the same whichever tool printed it."""
    if region := _offload_region(name):
        return f"{region[0]}:{region[1]}"
    return _parse(name).spelt(_DEEPEST_TEMPLATE).replace(" ", "")


def scopes(name: str) -> tuple[str, ...]:
    """The namespaces and classes around the function, outermost first. Some tools print few or none."""
    return () if _offload_region(name) else _parse(name).scopes


def template_key(name: str) -> str:
    """What `instance_key` has beyond the bare function; empty for a function that is no template."""
    return instance_key(name).removeprefix(function_key(name).replace(" ", ""))


def parameter_key(name: str) -> str:
    """The parameter list, spelt the same whichever tool printed it; empty where a tool hides it."""
    parameters = "" if _offload_region(name) else _parse(name).parameters
    return "" if _PLACEHOLDER.search(parameters) else re.sub(r"\w+::|__restrict_*|\s", "", parameters)


@dataclass
class _NamePart:
    """The last component of a qualified name, with its template arguments."""

    word: str = ""
    arguments: list["_NamePart"] = field(default_factory=list)
    scopes: tuple[str, ...] = ()
    parameters: str = ""  # with their parentheses

    def spelt(self, depth: int) -> str:
        if not self.arguments or depth == 0:
            return self.word
        return f"{self.word}<{', '.join(part.spelt(depth - 1) for part in self.arguments)}>"

    def gist(self) -> "_NamePart":
        """This part without numbers and built-in types, which say least about what a kernel does."""
        telling = [part.gist() for part in self.arguments if not _PLAIN.fullmatch(part.word)]
        return _NamePart(self.word, telling)


@lru_cache(maxsize=_CACHED_NAMES)
def _parse(name: str) -> _NamePart:
    plain = demangle(name)
    text = plain.removeprefix(_TYPE_NAME_PREFIX)[:_LONGEST_PARSED]
    text = _LAMBDA.sub(lambda match: f"lambda{match[1] or match[2]}", _ANONYMOUS.sub("", text))
    tokens = iter(_TOKEN.findall(_QUALIFIER.sub("", _CAST.sub("", text))))
    part, _ = _read_part(tokens, depth=0)
    if part.word == _SYCL_WRAPPER and part.arguments:
        part = part.arguments[0]
    # Anything that is not a C++ name (a label, a formula, markup) is left whole.
    is_cpp = re.fullmatch(r"\w+(#\d+)?", part.word) and re.match(r"[\w(]|<unnamed>", plain)
    return part if is_cpp and "</" not in plain else _NamePart(plain)


def _read_part(tokens: Iterator[str], depth: int) -> tuple[_NamePart, str]:
    """Read up to the `,` or `>` that ends a template argument, and say which it was."""
    part, owner, closed = _NamePart(), _NamePart(), False
    for token in tokens:
        if token in ",>":
            if depth:
                return _named(part, owner), token
        elif token == "::":
            owner = owner if part.word.startswith(("operator", "lambda")) else part
            scope = [word for word in part.word.split()[-1:] if word != "void"]
            part, closed = _NamePart(scopes=(*part.scopes, *scope)[-_DEEPEST_TEMPLATE:]), False
        elif token == "(":
            part.parameters = f"({_skip_to(tokens, '(', ')')})"
            closed = True
        elif token == "<" and depth >= _DEEPEST_TEMPLATE:
            _skip_to(tokens, "<", ">")
        elif token == "<":
            end = ","
            while end == ",":
                argument, end = _read_part(tokens, depth + 1)
                part.arguments.append(argument)
            closed = True
        elif (word := token.strip(" )")) and not (closed and word.strip("*& ") == ""):
            # At the top a second word means that the first was the return type.
            is_function = depth == 0 and (closed or word.startswith(("void ", "type ")))
            part = (
                _NamePart(word.split()[-1]) if is_function else _NamePart(_literal(word), scopes=part.scopes)
            )
            closed = False
    return _named(part, owner), ""


def _named(part: _NamePart, owner: _NamePart) -> _NamePart:
    """Rename a lambda after `owner`, the function that holds it. Lambdas after the first get a number."""
    if not (owner.word and (match := re.fullmatch(r"lambda(\d+)", part.word))):
        return part
    return _NamePart(owner.word + ("" if match[1] == "1" else f"#{match[1]}"), owner.arguments, owner.scopes)


def _literal(word: str) -> str:
    return _LITERALS.get(word) or re.sub(r"^(-?\d+)[ul]+$", r"\1", word)


def _skip_to(tokens: Iterator[str], opening: str, closing: str) -> str:
    """Pass the bracket that closes an open one, and return the text before it."""
    level, skipped = 1, []
    for token in tokens:
        level += (token == opening) - (token == closing)
        if level == 0:
            break
        skipped.append(token)
    return "".join(skipped)


def _offload_region(name: str) -> tuple[str, str] | None:
    """The function and source line of an OpenMP target region."""
    plain = _AMD_SUFFIX.sub("", name.strip())[:_LONGEST_PARSED]
    match = _OPENMP.match(plain) or _NVHPC.match(plain)
    return (_parse(match[1]).word, match[2]) if match else None


def _leading_scopes(mangled: str) -> str:
    """Read `a::b::kernel` from the front of a mangled name. The GNU runtime refuses names over 1 KB."""
    length = re.compile(r"L?(\d{1,4})")
    nested = mangled.startswith("_ZN")
    scopes: list[str] = []
    position = 3 if nested else 2
    while (match := length.match(mangled, position)) and (nested or not scopes):
        position = match.end() + int(match[1])
        if position > len(mangled):
            return ""
        scopes.append(mangled[match.end() : position])
    scopes = [scope for scope in scopes if not scope.startswith("_GLOBAL__N")]
    return "::".join(scopes) + ("<…>" if scopes and mangled.startswith("I", position) else "")


def _ask_runtime(mangled: str) -> str:
    """Demangle with the C++ runtime, which our native modules load anyway."""
    runtime = _cpp_runtime()
    if runtime is None:
        return ""
    function = runtime["__cxa_demangle"]
    function.restype = ctypes.c_void_p
    text = function(mangled.encode(), None, None, ctypes.byref(ctypes.c_int()))
    if not text:
        return ""
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        runtime.free(ctypes.c_void_p(text))


@cache
def _cpp_runtime() -> ctypes.CDLL | None:
    for library in _RUNTIMES:
        with suppress(OSError):
            return ctypes.CDLL(library)
    return None
