"""Turns a conversation into the prompt that a model was trained to answer."""

from collections.abc import Mapping, Sequence
from typing import Any

from jinja2 import TemplateSyntaxError
from jinja2.exceptions import SecurityError

from webtensor.llm.text import sandbox

_EXAMPLE = "{'role': 'user', 'content': 'Hello'}"


def render(name: str, templates: dict[str, str], messages: Any, variables: dict[str, Any]) -> str:
    """Runs the right template of the model `name`."""
    variables = {"tools": None, "documents": None, **variables, "messages": _checked(messages)}
    template = _choose(name, templates, variables.pop("chat_template", None), variables["tools"])
    subject = f"the chat template of {name!r}"
    try:
        return sandbox.run(template, variables)
    except sandbox.Refusal as error:
        raise ValueError(f"{subject} refuses these messages: {error}") from None
    except TemplateSyntaxError as error:
        raise ValueError(f"{subject} is not valid Jinja, on line {error.lineno}: {error}") from None
    except SecurityError as error:
        raise ValueError(f"{subject} is unsafe, and was stopped: {error}") from None
    except Exception as error:
        raise ValueError(f"{subject} failed: {type(error).__name__}: {error}") from None


def _choose(name: str, templates: dict[str, str], given: Any, tools: Any) -> str:
    if given is not None:
        if not isinstance(given, str):
            raise TypeError(f"chat_template must be a str, not {type(given).__name__}")
        if given in templates or "{" in given:
            return templates.get(given, given)
        raise ValueError(f"chat_template {given!r} is neither Jinja nor one of {list(templates)}")
    if tools is not None and "tool_use" in templates:
        return templates["tool_use"]
    if "default" in templates:
        return templates["default"]
    if templates:
        raise ValueError(
            f"{name!r} has no default template: set chat_template to one of {list(templates)}"
        )
    raise ValueError(
        f"{name!r} has no chat template, so it is probably not a chat model. Continue a text "
        "with model.generate, or pass a template of your own as chat_template."
    )


def _checked(messages: Any) -> list[dict[str, Any]]:
    if isinstance(messages, str | bytes) or not isinstance(messages, Sequence):
        raise TypeError(f"messages must be a list like [{_EXAMPLE}], not {type(messages).__name__}")
    if not messages:
        raise ValueError(f"messages is empty: it needs at least one, like {_EXAMPLE}")
    for index, message in enumerate(messages):
        which = f"messages[{index}]"
        if not isinstance(message, Mapping):
            raise TypeError(f"{which} must be a dict like {_EXAMPLE}, not {type(message).__name__}")
        calls_tools = message.get("content") is None and message.get("tool_calls")
        for key, kinds in {"role": (str,), "content": (str, list)}.items():
            if key == "content" and calls_tools:
                continue
            if key not in message:
                raise ValueError(f"{which} has no {key!r}. A message is like {_EXAMPLE}")
            if not isinstance(message[key], kinds):
                raise TypeError(
                    f"{which}[{key!r}] must be a str, not {type(message[key]).__name__}"
                )
    return [dict(message) for message in messages]
