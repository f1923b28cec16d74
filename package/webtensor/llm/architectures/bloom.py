"""BLOOM: like GPT-2, but positions enter only through ALiBi."""

from webtensor import Array, nn
from webtensor.llm.checkpoint import Checkpoint
from webtensor.llm.config import Config
from webtensor.llm.layers import Network, as_heads, attend, thirds


class Bloom(Network):
    def __init__(self, config: Config, files: Checkpoint) -> None:
        if config.size("pretraining_tp", 1) > 1:
            config.refuse(slow_but_exact=False)
        self.vocabulary = config.size("vocab_size")
        self.context = config.size(config.spelling("max_position_embeddings", "seq_length"), 2048)
        self.width = config.size(width := config.spelling("n_embed", "hidden_size"))
        self.kv_heads = config.size(heads := config.spelling("num_attention_heads", "n_head"))
        config.divides(heads, self.kv_heads, width, self.width)
        self.head_dim = self.width // self.kv_heads
        self.eps = config.number("layer_norm_epsilon", 1e-5)

        tied = config.flag("tie_word_embeddings", True)
        self.embedding, head = files.ends("word_embeddings", self.vocabulary, self.width, tied)
        self.embedding_norm = files.layer_norm("word_embeddings_layernorm", self.width, self.eps)
        slopes = nn.alibi_slopes(self.kv_heads).to_device(files.device)
        count = config.size(config.spelling("num_hidden_layers", "n_layer"))
        self.layers = [Layer(self, config, files, f"h.{n}", slopes) for n in range(count)]
        self.norm, self.head = files.layer_norm("ln_f", self.width, self.eps), head

    def embed(self, ids: Array, positions: Array) -> Array:
        states: Array = self.embedding_norm(self.embedding(ids))
        return states


class Layer(nn.Module):
    slopes: Array

    def __init__(self, net: Bloom, config: Config, files: Checkpoint, at: str, slopes: Array):
        width, self.dim = net.width, net.head_dim
        self.normed_residual = config.flag("apply_residual_connection_post_layernorm", False)
        # Each head's q, k and v are neighbours, until llama.cpp's converter sorts them.
        self.by_head = not files.is_gguf
        self.register_buffer("slopes", slopes)

        self.attention_norm = files.layer_norm(f"{at}.input_layernorm", width, net.eps)
        self.qkv = files.linear(f"{at}.self_attention.query_key_value", width, 3 * width)
        self.out = files.linear(f"{at}.self_attention.dense", width, width)
        self.mlp_norm = files.layer_norm(f"{at}.post_attention_layernorm", width, net.eps)
        self.up = files.linear(f"{at}.mlp.dense_h_to_4h", width, 4 * width)
        self.down = files.linear(f"{at}.mlp.dense_4h_to_h", 4 * width, width)

    def forward(self, x: Array, positions: Array, cache: nn.KVCache | None) -> Array:
        normed = self.attention_norm(x)
        qkv = as_heads(self.qkv(normed), self.dim)
        q, k, v = [qkv[:, n::3] for n in range(3)] if self.by_head else thirds(qkv)
        attended = self.out(attend(q, k, v, cache, alibi=self.slopes))
        x = (normed if self.normed_residual else x) + attended
        normed = self.mlp_norm(x)
        mixed = self.down(nn.gelu(self.up(normed), "tanh"))
        result: Array = (normed if self.normed_residual else x) + mixed
        return result
