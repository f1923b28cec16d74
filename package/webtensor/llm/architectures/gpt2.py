"""GPT-2: learned positions, layer norms and GELU."""

from collections.abc import Callable
from functools import partial

from webtensor import Array, nn
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import Config
from webtensor.llm.layers import Network, as_heads, attend, thirds

_TANH_GELU = partial(nn.GELU, "tanh")
_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu_new": _TANH_GELU,
    "gelu_fast": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "gelu": nn.GELU,
    "relu": nn.ReLU,
    "silu": nn.SiLU,
    "swish": nn.SiLU,
}


class GPT2(Network):
    def __init__(self, config: Config, files: Checkpoint) -> None:
        self.vocabulary = config.size("vocab_size")
        self.context = config.size(config.spelling("max_position_embeddings", "n_positions"))
        self.width = config.size(width := config.spelling("hidden_size", "n_embd"))
        self.kv_heads = config.size(heads := config.spelling("num_attention_heads", "n_head"))
        config.divides(heads, self.kv_heads, width, self.width)
        self.head_dim = self.width // self.kv_heads
        self.eps = config.number("layer_norm_epsilon", 1e-5)

        tied = config.flag("tie_word_embeddings", True)
        self.embedding, head = files.ends("wte", self.vocabulary, self.width, tied)
        self.places = files.embedding("wpe", self.context, self.width)
        count = config.size(config.spelling("num_hidden_layers", "n_layer"))
        self.layers = [Layer(self, config, files, number) for number in range(count)]
        self.norm, self.head = files.layer_norm("ln_f", self.width, self.eps), head

    def embed(self, ids: Array, positions: Array) -> Array:
        states: Array = self.embedding(ids) + self.places(positions)
        return states


class Layer(nn.Module):
    def __init__(self, net: GPT2, config: Config, files: Checkpoint, number: int) -> None:
        at, width, hidden = f"h.{number}", net.width, config.size("n_inner", 4 * net.width)
        self.dim = net.head_dim
        self.scale = self.dim**-0.5 if config.flag("scale_attn_weights", True) else 1.0
        if config.flag("scale_attn_by_inverse_layer_idx", False):
            self.scale /= number + 1
        activation = config.choice("activation_function", _ACTIVATIONS, "gelu_new")

        # transformers stores these as [in, out], and llama.cpp's converter transposes them.
        linear = partial(files.linear, transposed=not files.is_gguf)
        self.attention_norm = files.layer_norm(f"{at}.ln_1", width, net.eps)
        self.qkv = linear(f"{at}.attn.c_attn", width, 3 * width)
        self.out = linear(f"{at}.attn.c_proj", width, width)
        self.mlp_norm = files.layer_norm(f"{at}.ln_2", width, net.eps)
        self.up = linear(f"{at}.mlp.c_fc", width, hidden)
        self.activation = _ACTIVATIONS[activation]()
        self.down = linear(f"{at}.mlp.c_proj", hidden, width)

    def forward(self, x: Array, positions: Array, cache: nn.KVCache | None) -> Array:
        q, k, v = thirds(as_heads(self.qkv(self.attention_norm(x)), self.dim))
        x = x + self.out(attend(q, k, v, cache, scale=self.scale))
        result: Array = x + self.down(self.activation(self.up(self.mlp_norm(x))))
        return result
