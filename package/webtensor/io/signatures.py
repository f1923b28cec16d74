"""Recognises the files that people get in place of the arrays they wanted."""

import re

#: How much of a file's start is enough to tell.
TELLING_BYTES = 64

_OTHERS = {
    rb"version https://git-lfs": (
        "it is a Git LFS pointer, not the data; fetch that with `git lfs pull`"
    ),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|head|body|\?xml|!--|h1|title)": (
        "it is an HTML or XML page, such as a server's error or login page; download it again"
    ),
    rb'\s*\{\s*"': "it is JSON text, such as an index of other files or a server's error",
    rb"\x80[\x02-\x05][^\0]": (
        "it is a pickle, such as torch.save writes. Unpickling can run code, so webtensor never "
        "does. Convert it to safetensors with the library that wrote it."
    ),
    rb"\x1f\x8b\x08": "it is compressed with gzip; pass gzip.open(path)",
    rb"GGUF": "it is a GGUF file, not safetensors, npy or npz",
    rb"\x89HDF": "it is an HDF5 file; read it with h5py",
}


def explain(first: bytes) -> str | None:
    """What a file with this start is, and what to do about it."""
    start = first[:TELLING_BYTES]
    return next((cause for pattern, cause in _OTHERS.items() if re.match(pattern, start)), None)
