"""Language models: loading, generating and chatting."""

from webtensor.llm.loading import load
from webtensor.llm.model import Model
from webtensor.llm.tokenizer import Tokenizer

__all__ = ["Model", "Tokenizer", "load"]
