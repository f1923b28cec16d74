"""What to tell the user when a server says no, in the same words on every host."""


def no_such_model(repository: str) -> OSError:
    return FileNotFoundError(
        f"the model {repository!r} was not found on Hugging Face. Check its name; "
        "if it is private, set HF_TOKEN to a token that may read it."
    )


def gated(repository: str) -> OSError:
    return PermissionError(
        f"the model {repository!r} is gated. Accept its terms at "
        f"https://huggingface.co/{repository}, and set HF_TOKEN to that account's token."
    )


def of_hub(repository: str, status: int, code: str | None) -> OSError | None:
    """None if it is only that a file is absent. `code` is X-Error-Code, which mirrors omit."""
    if status == 404 and code != "RepoNotFound":
        return None
    if code == "GatedRepo":
        return gated(repository)
    if status in (401, 404):  # A stranger gets 401 for a repository that does not exist.
        return no_such_model(repository)
    if status == 403:
        return PermissionError(
            f"Hugging Face refused the model {repository!r} (HTTP 403). It may be gated, private "
            "or missing: check its name, and set HF_TOKEN to a token that may read it."
        )
    return ConnectionError(f"Hugging Face answered HTTP {status} for {repository!r}")


def of_server(url: str, status: int) -> OSError:
    if status in (401, 403):
        return PermissionError(f"the server refused {url} (HTTP {status})")
    return ConnectionError(f"the server answered HTTP {status} for {url}")
