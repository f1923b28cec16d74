"""A model's configuration, in transformers' spelling, read with checks."""

import json
from collections.abc import Collection, Mapping
from typing import Any

#: No width, count or context of a real model comes near this.
LARGEST = 1 << 24


class Config:
    """`origin` names the file in errors. A null value counts as absent."""

    def __init__(self, values: Any, origin: str) -> None:
        if not isinstance(values, Mapping):
            raise ValueError(f"{origin} must be a JSON object")
        self.values = {key: value for key, value in values.items() if value is not None}
        self.origin = origin

    @classmethod
    def parse(cls, text: str, origin: str) -> "Config":
        try:
            values = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"{origin} is not valid JSON: {error}") from None
        return cls(values, origin)

    def __contains__(self, key: str) -> bool:
        return key in self.values

    def spelling(self, *keys: str) -> str:
        """The first of an option's names that is in use, or else the last."""
        return next((key for key in keys if key in self), keys[-1])

    def size(
        self, key: str, default: int | None = None, least: int = 1, most: int = LARGEST
    ) -> int:
        value = self._get(key, default)
        if type(value) is not int or not least <= value <= most:
            raise self.error(key, f"must be a whole number from {least} to {most:,}")
        return value

    def number(self, key: str, default: float | None = None, above: float = 0) -> float:
        value = self._get(key, default)
        if type(value) not in (int, float) or not above < value < 1e30:
            raise self.error(key, f"must be a finite number above {above}")
        return float(value)

    def flag(self, key: str, default: bool) -> bool:
        value = self._get(key, default)
        if not isinstance(value, bool):
            raise self.error(key, "must be true or false")
        return value

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self._get(key, default)
        if not isinstance(value, str) or value not in choices:
            raise self.error(key, f"is not supported; the choices are {', '.join(choices)}")
        return value

    def divides(self, key: str, part: int, whole_key: str, whole: int) -> None:
        if whole % part:
            raise self.error(key, f"does not divide {whole_key} = {whole}")

    def refuse(self, **neutral: Any) -> None:
        """These options are not implemented, so each must be absent or have its neutral value."""
        for key, value in neutral.items():
            if self.values.get(key, value) != value:
                raise self.error(key, "is not supported")

    def refuse_all_but(self, known: Collection[str]) -> None:
        self.refuse(**{key: None for key in self.values if key not in known})

    def error(self, key: str, complaint: str) -> ValueError:
        shown = f" = {self.values[key]!r:.200}" if key in self else ""
        return ValueError(f"{self.origin}: {key}{shown} {complaint}")

    def _get(self, key: str, default: Any) -> Any:
        if default is None and key not in self:
            raise self.error(key, "is missing")
        return self.values.get(key, default)
