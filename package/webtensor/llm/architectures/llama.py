"""Llama, and two variations: Qwen2 gives q, k and v biases, and Qwen3 normalises q and k."""

from webtensor import Array, nn
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import Config
from webtensor.llm.layers import Network, as_heads, attend
from webtensor.llm.rotary import Rotary


class Llama(Network):
    def __init__(self, config: Config, files: Checkpoint) -> None:
        self.family = family = config.values["model_type"]
        config.choice("hidden_act", ("silu", "swish"), "silu")
        self.vocabulary, self.width = config.size("vocab_size"), config.size("hidden_size")
        self.heads = config.size("num_attention_heads")
        self.kv_heads = config.size("num_key_value_heads", self.heads)
        config.divides("num_key_value_heads", self.kv_heads, "num_attention_heads", self.heads)
        usual = 128 if family == "qwen3" else self.width // self.heads
        self.head_dim = config.size("head_dim", usual, most=1 << 16)
        if self.head_dim % 2:
            raise config.error("head_dim", "must be even, since RoPE turns pairs")
        self.eps = config.number("rms_norm_eps", 1e-6)

        # llama.cpp's converter reorders the rows of Llama's q and k, so that pairs are neighbours.
        rotary = Rotary(config, files, self.head_dim, files.is_gguf and family == "llama")
        self.context = rotary.context
        tied = config.flag("tie_word_embeddings", False)
        self.embedding, head = files.ends("embed_tokens", self.vocabulary, self.width, tied)
        count = config.size("num_hidden_layers")
        self.layers = [Layer(self, config, files, number, rotary) for number in range(count)]
        self.norm, self.head = files.rms_norm("norm", self.width, self.eps), head


class Layer(nn.Module):
    def __init__(
        self, net: Llama, config: Config, files: Checkpoint, number: int, rotary: Rotary
    ) -> None:
        at, width, hidden = f"layers.{number}", net.width, config.size("intermediate_size")
        queries, keys = net.heads * net.head_dim, net.kv_heads * net.head_dim
        bias = net.family != "qwen2" and config.flag("attention_bias", False)
        qkv_bias = bias or net.family == "qwen2"
        mlp_bias = net.family == "llama" and config.flag("mlp_bias", False)
        self.dim, self.window = net.head_dim, _window(config, number)

        self.attention_norm = files.rms_norm(f"{at}.input_layernorm", width, net.eps)
        self.qkv = files.stacked(
            f"{at}.self_attn", width, qkv_bias, q_proj=queries, k_proj=keys, v_proj=keys
        )
        self.q_norm = self.k_norm = None
        if net.family == "qwen3":
            self.q_norm = files.rms_norm(f"{at}.self_attn.q_norm", self.dim, net.eps)
            self.k_norm = files.rms_norm(f"{at}.self_attn.k_norm", self.dim, net.eps)
        self.rotary = rotary
        self.out = files.linear(f"{at}.self_attn.o_proj", queries, width, bias)
        self.mlp_norm = files.rms_norm(f"{at}.post_attention_layernorm", width, net.eps)
        self.gate_up = files.stacked(f"{at}.mlp", width, mlp_bias, gate_proj=hidden, up_proj=hidden)
        self.down = files.linear(f"{at}.mlp.down_proj", hidden, width, mlp_bias)

    def forward(self, x: Array, positions: Array, cache: nn.KVCache | None) -> Array:
        q, k, v = (as_heads(y, self.dim) for y in self.qkv(self.attention_norm(x)))
        if self.q_norm and self.k_norm:
            q, k = self.q_norm(q), self.k_norm(k)
        q, k = self.rotary(q, positions), self.rotary(k, positions)
        x = x + self.out(attend(q, k, v, cache, window=self.window))
        result: Array = x + self.down(nn.swiglu(*self.gate_up(self.mlp_norm(x))))
        return result


def _window(config: Config, layer: int) -> int | None:
    """How many keys a layer sees. Qwen may limit its later layers."""
    if config.values["model_type"] == "llama":
        config.refuse(sliding_window=None, use_sliding_window=False)
    limited = config.flag("use_sliding_window", False)
    if "layer_types" in config:
        kinds = config.values["layer_types"]
        allowed = ("full_attention", "sliding_attention") if limited else ("full_attention",)
        if not isinstance(kinds, list) or len(kinds) <= layer or kinds[layer] not in allowed:
            raise config.error("layer_types", f"must list {' or '.join(allowed)} for each layer")
        limited = kinds[layer] == "sliding_attention"
    elif limited:
        limited = layer >= config.size("max_window_layers", 28, least=0)
    return config.size("sliding_window") if limited else None
