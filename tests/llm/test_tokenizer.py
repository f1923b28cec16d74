import copy
import random
import sys

import numpy as np
import pytest

import webtensor as wt
from tests.llm.text import samples
from webtensor.llm.tokenizer import Tokenizer


@pytest.fixture
def tokenizer(tmp_path):
    return Tokenizer.load(samples.save(tmp_path, config_json={"vocab_size": 260}))


def test_a_tokenizer_of_bytes_is_utf_8(tokenizer):
    for text in samples.TEXTS:
        text = text.replace("s>", "")
        assert tokenizer.encode(text) == list(text.encode())
        assert tokenizer.decode(list(text.encode())) == text


def test_special_tokens_are_kept_unless_skipped(tokenizer):
    assert tokenizer.encode("<s>a</s>") == [256, 97, 257]
    assert tokenizer.decode([256, 97, 257]) == "<s>a</s>"
    assert tokenizer.decode([256, 97, 257], skip_special_tokens=True) == "a"
    assert list(tokenizer.stream([256, 97, 257], skip_special_tokens=True)) == ["a"]


def test_ids_come_in_any_container(tokenizer):
    for ids in [(104, 105), range(104, 106), np.array([104, 105]), wt.asarray([104, 105])]:
        assert tokenizer.decode(ids) == "".join(tokenizer.stream(ids)) == "hi"
    for id in [104, np.int32(104), wt.asarray(104)]:
        assert tokenizer.decode(id) == tokenizer.decode([id]) == "h"
    assert copy.deepcopy(tokenizer).decode([104]) == "h"


def test_the_spare_ids_of_a_model_decode_to_nothing(tokenizer):
    assert tokenizer.decode([259, 97, 258]) == "".join(tokenizer.stream([259, 97, 258])) == "a"


@pytest.mark.parametrize(
    ("method", "argument", "error", "message"),
    [
        ("encode", ["a"], TypeError, "takes a str, not list"),
        ("encode", "a\ud83d", ValueError, "lone surrogate"),
        ("decode", [260], ValueError, "260 is outside the vocabulary of 260"),
        ("decode", [-1], ValueError, "-1 is outside"),
        ("decode", [1.0], TypeError, "integers, not float"),
        ("decode", [[1]], TypeError, "integers, not list"),
        ("decode", None, TypeError, "integers, not NoneType"),
        ("stream", "text", TypeError, "integers, not str"),
    ],
)
def test_bad_input_is_named(tokenizer, method, argument, error, message):
    with pytest.raises(error, match=message):
        getattr(tokenizer, method)(argument)


def test_a_stream_gives_each_character_as_soon_as_it_is_whole(tokenizer):
    text = "a😀é日 b"
    ids = iter(text.encode())
    pieces = [(piece, ids.__length_hint__()) for piece in tokenizer.stream(ids)]
    assert pieces == [(text[i], len(text[i + 1 :].encode())) for i in range(len(text))]


def test_a_stream_of_any_bytes_joins_to_their_decoding():
    alphabet = samples.byte_alphabet()
    straddling = [b"\xa5\xe6", b"\x98\x80\xf0", b"\xef\xbf", b"a\xf0\x9f"]
    extra = ["".join(alphabet[byte] for byte in token) for token in straddling]
    tokenizer = samples.from_metadata(samples.byte_level(extra=extra))
    tokens = {byte: bytes([byte]) for byte in "😀日\ufffd a".encode() + b"\xff"}
    tokens |= {256: b"<s>", **dict(enumerate(straddling, 259))}
    rng = random.Random(0)
    for _ in range(200):
        ids = rng.choices(list(tokens), k=rng.randrange(20))
        expected = b"".join(map(tokens.get, ids)).decode(errors="replace")
        assert "".join(tokenizer.stream(ids)) == tokenizer.decode(ids) == expected


def test_a_stream_keeps_the_spaces_of_sentencepiece():
    tokenizer = samples.from_metadata(samples.sentencepiece())
    text = " a b  abc 😀\ufeffé b\n a"
    assert "".join(tokenizer.stream(tokenizer.encode(text), skip_special_tokens=True)) == text
    choices = [0, 1, *(byte + 3 for byte in "é😀 ".encode()), *range(259, 271)]
    rng = random.Random(0)
    for skip in [False, True] * 100:
        ids = rng.choices(choices, k=rng.randrange(20))
        assert "".join(tokenizer.stream(ids, skip)) == tokenizer.decode(ids, skip)


@pytest.mark.parametrize("metadata", [samples.byte_level(extra=["ab"]), samples.sentencepiece()])
@pytest.mark.parametrize("id", [100, 0xE6, 259])
def test_a_stream_decodes_each_token_a_few_times_only(metadata, id, monkeypatch):
    tokenizer = samples.from_metadata(metadata)
    codec, lengths = tokenizer._codec, []
    decode = codec.decode
    monkeypatch.setattr(codec, "decode", lambda ids: lengths.append(len(ids)) or decode(ids))
    assert len("".join(tokenizer.stream([id] * 500))) >= 500
    assert sum(lengths) < 10 * 500


def test_every_file_may_name_an_ending(tmp_path):
    files = {"config_json": {"eos_token_id": 7}, "tokenizer_config_json": {"eos_token": "</s>"}}
    assert Tokenizer.load(samples.save(tmp_path, **files)).eos_ids == {7, 257}
    samples.save(tmp_path, **files, generation_config_json={"eos_token_id": [8, 9]})
    assert Tokenizer.load(tmp_path).eos_ids == {8, 9, 257}


def test_the_settings_may_add_tokens(tmp_path):
    added = {"258": {"content": "<tool>", "special": True}, "256": {"content": "<s>"}}
    samples.save(tmp_path, tokenizer_config_json={"added_tokens_decoder": added})
    assert Tokenizer.load(tmp_path).encode("<s>a<tool>") == [256, 97, 258]


def test_a_missing_tokenizer_is_an_error_only_when_used(tmp_path):
    samples.save(tmp_path, tokenizer_json=None, config_json={"eos_token_id": 2})
    tokenizer = Tokenizer.load(tmp_path)
    assert tokenizer.eos_ids == {2}
    messages = [{"role": "user", "content": "a"}]
    for method, value in {"encode": "a", "decode": [], "stream": [1], "render": messages}.items():
        with pytest.raises(FileNotFoundError, match="has no tokenizer"):
            getattr(tokenizer, method)(value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"tokenizer_json": "{,}"}, "tokenizer.json is not valid"),
        ({"tokenizer_json": {}}, "tokenizer.json is not valid"),
        ({"tokenizer_json": {"model": {"type": "Morse"}}}, "tokenizer.json is not valid"),
        ({"tokenizer_config_json": "{,}"}, "tokenizer_config.json is not valid JSON"),
        ({"tokenizer_config_json": []}, "not a JSON object"),
        ({"tokenizer_config_json": {"chat_template": 3}}, "chat_template in"),
        ({"tokenizer_config_json": {"added_tokens_decoder": [1]}}, "malformed"),
        ({"tokenizer_json": None, "vocab_json": {"a": 0}, "merges_txt": "a a"}, "needs a token"),
    ],
)
def test_a_bad_file_is_named(tmp_path, files, message):
    with pytest.raises(ValueError, match=f"cannot load the tokenizer of .*{message}"):
        Tokenizer.load(samples.save(tmp_path, **files))


def test_a_missing_library_says_how_to_get_it(tmp_path, monkeypatch):
    for library, host in {"tokenizers": "native", "huggingface_tokenizers": "browser"}.items():
        monkeypatch.setitem(sys.modules, library, None)
        monkeypatch.delitem(sys.modules, f"webtensor.llm.text.{host}", raising=False)
    with pytest.raises(ImportError, match=r"webtensor\[llm\]|registerJsModule"):
        Tokenizer.load(samples.save(tmp_path))
