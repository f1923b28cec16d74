"""Prints what each model's tokenizer makes of some texts and ids, as JSON, for a test."""

import json
import sys
from pathlib import Path

from webtensor.llm.tokenizer import Tokenizer


def answer(source, texts, runs):
    tokenizer = Tokenizer.load(source)
    return {
        "ids": [tokenizer.encode(text) for text in texts],
        "texts": [tokenizer.decode(ids) for ids in runs],
        "streamed": ["".join(tokenizer.stream(ids)) for ids in runs],
        "plain": [tokenizer.decode(ids, skip_special_tokens=True) for ids in runs],
    }


if __name__ == "__main__":
    questions = json.loads(Path(sys.argv[1]).read_bytes())
    print(json.dumps({source: answer(source, *each) for source, each in questions.items()}))
