"""Stored JSON documents: read, checked for their version, and validated."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from gcl_sampler.support.errors import InputError
from gcl_sampler.support.files import read_text, require_version

Model = TypeVar("Model", bound=BaseModel)


def read_document(path: Path, what: str, version: int, limit_bytes: int) -> dict[str, Any]:
    """Read a stored JSON object, of any format version up to `version`.

    `what` completes "is not …" in messages.
    """
    try:
        document = json.loads(read_text(path, limit_bytes))
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}.", path, error.lineno) from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"is not {what}.", path) from error
    require_version(
        document.get("format_version") if isinstance(document, dict) else None, version, what, path
    )
    return dict(document)


def validated(model: type[Model], document: dict[str, Any], what: str, path: Path) -> Model:
    """The document as a `model`, or an `InputError` that names the first key at fault."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        keys, cause = first_fault(error)
        place = ".".join(map(str, keys))[-200:]
        raise InputError(f"is not {what}: {f'{place}: ' if place else ''}{cause}.", path) from error


def first_fault(error: ValidationError) -> tuple[tuple[int | str, ...], str]:
    """The keys that lead to the first value that failed validation, and what is wrong with it."""
    first = error.errors()[0]
    return first["loc"], first["msg"].removeprefix("Value error, ")
