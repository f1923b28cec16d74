"""npm's @huggingface/tokenizers, as a module for Pyodide. site/packing.py packs the two."""

from pathlib import Path

from pyodide.code import run_js

_source = Path(__file__).with_name("tokenizers.cjs").read_text(encoding="utf-8")
Tokenizer = run_js("(module) => {" + _source + "\nreturn module.exports }")(
    run_js("({})")
).Tokenizer
