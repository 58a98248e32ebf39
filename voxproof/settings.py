"""Frozen, validated settings that travel as JSON."""

from typing import Any, Self

import msgspec

from voxproof.errors import VoxproofError


def _encode_own(value: Any) -> Any:
    return value.to_builtins()


def _decode_own(kind: Any, value: Any) -> Any:
    return kind.from_builtins(value)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """Subclasses check their values in `__post_init__`, with `require`.

    A field of a type that JSON lacks needs `to_builtins` and `from_builtins`.
    """

    @classmethod
    def from_json(cls, text: str | bytes, origin: object) -> Self:
        """Parse `text`. An unknown key, wrong type or bad value is an error that begins with `origin`."""
        try:
            return msgspec.json.decode(text, type=cls, dec_hook=_decode_own)
        except (msgspec.DecodeError, VoxproofError) as error:
            raise VoxproofError(f"{origin}: {error}") from None

    def to_json(self, indent: int = 0) -> str:
        return msgspec.json.format(msgspec.json.encode(self, enc_hook=_encode_own), indent=indent).decode()

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self, enc_hook=_encode_own)

    def replace(self, **changes: Any) -> Self:
        return type(self)(**{**msgspec.structs.asdict(self), **changes})


def require(condition: object, message: str) -> None:
    if not condition:
        raise VoxproofError(message)


def require_choice(name: str, value: str, choices: Any) -> None:
    require(value in choices, f"{name} must be one of {', '.join(choices)}, not {value!r}")
