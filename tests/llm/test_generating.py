import copy
import gc
from itertools import islice

import numpy as np
import pytest

import webtensor as wt
from tests.checks import assert_close
from tests.llm import tiny
from webtensor.nn.cache import _Counter

PROMPT = [5, 200, 17, 99, 3]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny.write(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(params=["cpu", "gpu"])
def model(request, folder, engine):
    return wt.llm.load(folder, device=request.param)


@pytest.fixture
def on_cpu(folder):
    return wt.llm.load(folder, device="cpu")


@pytest.fixture
def on_gpu(folder, engine):
    return wt.llm.load(folder, device="gpu")


def random_ids(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, count).tolist()


def embedded(model, monkeypatch):
    """The number of tokens in each run of the network from now on."""
    counts, embed = [], type(model.network).embed

    def counting(self, ids, positions):
        counts.append(len(ids))
        return embed(self, ids, positions)

    monkeypatch.setattr(type(model.network), "embed", counting)
    return counts


def test_logits_and_greedy_tokens_are_those_of_the_formula(model):
    assert_close(model(PROMPT), tiny.logits(PROMPT), 1e-4)
    tokens = list(model.generate(PROMPT, max_tokens=8))
    assert tokens == tiny.greedy(PROMPT, 8)
    assert {type(token) for token in tokens} == {int}


def test_ids_may_be_any_array_of_integers(on_cpu):
    expected = tiny.logits(PROMPT)
    for ids in (tuple(PROMPT), np.uint8(PROMPT), wt.asarray(PROMPT, wt.int32)):
        assert_close(on_cpu(ids), expected, 1e-4)
        assert list(on_cpu.generate(ids, 2)) == tiny.greedy(PROMPT, 2)
    assert_close(wt.jit(on_cpu)(wt.asarray(PROMPT)), expected, 1e-4)
    assert on_cpu([]).shape == (0, 257)
    assert list(on_cpu.generate([7], 2)) == tiny.greedy([7], 2)
    assert list(on_cpu.generate([7], 0)) == []


@pytest.mark.desktop
def test_a_long_prompt_goes_in_chunks_and_the_cache_grows_to_the_end_of_the_context(model):
    for length, count in ((250, 10), (595, None)):
        model.clear_cache()
        ids = random_ids(length)
        ids += model.generate(ids, 2)
        ids += model.generate(ids, count)
        assert tiny.logits(ids)[length - 1 : -1].argmax(-1).tolist() == ids[length:]
    assert len(ids) == model.context == 600


@pytest.mark.desktop
def test_a_step_is_one_program_and_one_read_and_compiles_nothing(on_gpu, engine, monkeypatch):
    ids = random_ids(120)
    list(on_gpu.generate(ids, 3, temperature=0.8, top_k=20, seed=0))
    traces, runs, run = embedded(on_gpu, monkeypatch), [], engine.run
    monkeypatch.setattr(engine, "run", lambda *args: runs.append(run(*args)))
    tokens = on_gpu.generate(ids, 140, temperature=0.8, top_k=20, seed=1, stop=())
    with wt.profile() as profile:
        ids += islice(tokens, 20)
    assert (len(runs), traces, profile.compiles) == (21, [], [])
    assert [each.direction for each in profile.transfers].count("download") == 20
    with wt.profile() as profile:
        ids += tokens
    assert (traces, profile.compiles) == ([1], [])  # The cache doubled once.
    logits = tiny.logits(ids)[119:-1]
    assert (logits[range(140), ids[120:]] >= np.sort(logits)[:, -20]).all()


def test_a_token_sets_off_before_the_next_step_is_submitted(on_gpu, engine, monkeypatch):
    tokens, events = on_gpu.generate(PROMPT, 4), []
    next(tokens)
    run, read, read_async = engine.run, engine.read, engine.read_async

    async def reading(parts):
        events.append("read")
        return await read_async(parts)

    monkeypatch.setattr(engine, "read_async", reading)
    monkeypatch.setattr(engine, "read", lambda parts: events.append("read") or read(parts))
    monkeypatch.setattr(engine, "run", lambda *args: events.append("run") or run(*args))
    events += ("yield" for _ in tokens)
    assert events == ["read", "run", "yield", "read", "run", "yield", "read", "yield"]


@pytest.mark.desktop
def test_new_prompt_lengths_stop_compiling(on_gpu):
    for length in (2, 3, 4, 5, 6, 9, 10, 17, 18, 33, 34, 65, 66, 129, 130):
        list(on_gpu.generate(random_ids(length, length), 1))
    with wt.profile() as profile:
        for length in (7, 11, 23, 37, 50, 77, 101, 150, 201):
            list(on_gpu.generate(random_ids(length, length), 1))
    assert profile.compiles == []


def test_it_stops_after_the_end_of_the_text(tmp_path):
    expected = tiny.greedy(PROMPT, 6)
    model = wt.llm.load(tiny.write(tmp_path, eos_token_id=[256, expected[3]]), device="cpu")
    assert list(model.generate(PROMPT, 6)) == expected[:4]
    assert list(model.generate(PROMPT, 6, stop=())) == expected
    assert list(model.generate(PROMPT, 6, stop=[expected[1]])) == expected[:2]


def test_a_seed_repeats_a_sample_whatever_the_cache_holds(model):
    def draw(seed):
        return list(model.generate(PROMPT, 8, temperature=1.5, seed=seed, stop=()))

    first = draw(1)
    assert draw(2) != first
    assert draw(1) == first
    assert draw(None) != draw(None)


def test_the_limits_of_sampling_are_greedy(on_cpu):
    for limit in ({"top_k": 1}, {"top_p": 1e-6}):
        assert list(on_cpu.generate(PROMPT, 4, temperature=5, **limit)) == tiny.greedy(PROMPT, 4)


def test_interleaved_and_abandoned_generators_keep_their_own_tokens(model):
    other = [*PROMPT[:3], 42, 43]
    next(model.generate(PROMPT))
    one, two = model.generate(PROMPT, 5), model.generate(other, 5)
    pairs = list(zip(one, two, strict=True))
    assert pairs == list(zip(tiny.greedy(PROMPT, 5), tiny.greedy(other, 5), strict=True))
    for taken in (1, 2):
        ids = PROMPT + list(islice(model.generate(PROMPT), taken))
        for ending in ([], [8, 9]):
            assert list(model.generate(ids + ending, 2)) == tiny.greedy(ids + ending, 2)


@pytest.mark.parametrize("calls", [2, 5, 9])
def test_an_interrupt_between_layers_leaves_no_trace(on_cpu, monkeypatch, calls):
    list(on_cpu.generate(PROMPT[:3], 2))
    left, advance = iter(range(calls - 1)), _Counter.advance

    def interrupted(*args):
        advance(*args)
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_Counter, "advance", interrupted)  # A replayed append calls it too.
        list(on_cpu.generate([5, 1, 2, 3], 9))
    for ids in (PROMPT, [5, 1, 2, 3, 4]):
        assert list(on_cpu.generate(ids, 3)) == tiny.greedy(ids, 3)


def test_an_interrupt_just_after_a_submission_leaves_no_trace(on_gpu, engine, monkeypatch):
    tokens, run = on_gpu.generate(PROMPT), engine.backend.run
    ids = PROMPT + list(islice(tokens, 2))

    def interrupted(*args):
        run(*args)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(engine.backend, "run", interrupted)
        next(tokens)
    assert list(on_gpu.generate(ids, 4)) == tiny.greedy(ids, 4)


def test_a_changed_or_copied_model_uses_its_own_weights(model):
    list(model.generate(PROMPT, 3))
    name = "model.layers.0.input_layernorm.weight"
    twin = wt.tree.map(lambda x: x, model)
    model.network.layers[0].attention_norm.weight *= -1
    changed = tiny.greedy(PROMPT, 3, tiny.TENSORS | {name: -tiny.TENSORS[name]})
    assert changed != tiny.greedy(PROMPT, 3)
    assert list(model.generate(PROMPT, 3)) == changed
    assert list(twin.generate(PROMPT, 3)) == changed
    twin.network.layers[0].attention_norm.weight = wt.asarray(tiny.TENSORS[name])
    assert list(twin.generate(PROMPT, 3)) == tiny.greedy(PROMPT, 3)


def test_a_model_can_be_copied(on_cpu):
    list(on_cpu.generate(PROMPT, 2))
    assert list(copy.deepcopy(on_cpu).generate(PROMPT, 3)) == tiny.greedy(PROMPT, 3)


def test_the_cache_takes_what_it_needs_and_a_dropped_model_frees_all(tmp_path, engine):
    folder, taken = tiny.write(tmp_path, max_position_embeddings=1 << 20), {}
    gc.collect()
    before = wt.memory().live
    for dtype in ("float32", "float16"):
        model = wt.llm.load(folder, device="gpu", cache_dtype=dtype)
        loaded = wt.memory().live
        assert list(model.generate(PROMPT, 3)) == tiny.greedy(PROMPT, 3)
        taken[dtype] = wt.memory().live - loaded
        del model
        assert wt.memory().live == before
    exact = 256 * 2 * tiny.LAYERS * tiny.KV_HEADS * tiny.DIM * 4
    assert exact <= taken["float32"] < 1.2 * exact
    assert taken["float16"] < 0.6 * exact


def test_chat_reuses_the_cache_between_turns(on_cpu, monkeypatch):
    ids = [*b"user:Hi", tiny.END, *b"assistant:"]
    reply = "".join(on_cpu.chat("Hi", max_tokens=6))
    assert reply == bytes(tiny.greedy(ids, 6)).decode()
    turns = [("user", "Hi"), ("assistant", reply), ("user", "And?")]
    added = [tiny.END, *b"user:And?", tiny.END, *b"assistant:"]
    counts = embedded(on_cpu, monkeypatch)
    second = on_cpu.chat([{"role": role, "content": text} for role, text in turns], 3)
    assert "".join(second) == bytes(tiny.greedy([*ids, *reply.encode(), *added], 3)).decode()
    assert counts == [len(added), 1, 1, 1]


def test_chat_takes_template_variables_and_hides_the_stop_token(on_cpu):
    expected = tiny.greedy([*b"Yo user:Hi", tiny.END, *b"assistant:"], 4)
    reply = on_cpu.chat("Hi", stop=[expected[3]], variables={"greeting": "Yo "})
    assert "".join(reply) == bytes(expected[: expected.index(expected[3])]).decode()


@pytest.mark.parametrize(
    ("ids", "options", "error", "message"),
    [
        ([], {}, ValueError, "prompt is empty"),
        ([1, 257], {}, IndexError, "257 is not from 0 to 256"),
        ([-1], {}, IndexError, "-1 is not from 0 to 256"),
        ([1] * 601, {}, ValueError, "601 tokens, but the model's context is 600"),
        ([1] * 600, {}, ValueError, "fills the model's context"),
        ([1.0], {}, TypeError, "must be integers"),
        ([[1, 2]], {}, ValueError, r"one list of token ids, not the shape \(1, 2\)"),
        ("Hello", {}, TypeError, "tokenizer.encode"),
        ([1], {"max_tokens": -1}, ValueError, "max_tokens"),
        ([1], {"max_tokens": 2.5}, TypeError, "max_tokens"),
        ([1], {"temperature": float("nan")}, ValueError, "temperature"),
        ([1], {"top_k": -1}, ValueError, "top_k"),
        ([1], {"top_p": 2}, ValueError, "top_p"),
        ([1], {"seed": -1}, ValueError, "seed"),
        ([1], {"stop": "\n"}, TypeError, "stop must be a list of token ids"),
    ],
)
def test_bad_arguments_fail_at_the_call(on_cpu, ids, options, error, message):
    with pytest.raises(error, match=message):
        on_cpu.generate(ids, **options)


def test_logits_and_chat_check_their_input_too(on_cpu):
    with pytest.raises(IndexError, match="999"):
        on_cpu([999])
    with pytest.raises(ValueError, match="context is 600"):
        on_cpu([1] * 601)
    with pytest.raises(ValueError, match="context is 600"):
        on_cpu.chat("long " * 200)
