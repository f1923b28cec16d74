import tracemalloc

import numpy as np
import pytest

import webtensor as wt
from tests.io.test_gguf import build, tensor
from tests.llm.hosting import safetensors, safetensors_header, serving
from webtensor.llm import weights as module
from webtensor.llm.sources import open_source
from webtensor.llm.weights import Weights

RNG = np.random.default_rng(0)
A, B, ODD = (RNG.normal(size=shape).astype(np.float32) for shape in [(7, 64), (5, 64), (64, 40)])
BRAIN = (A.view(np.uint32) >> 16).astype(np.uint16)
WIDENED = (BRAIN.astype(np.uint32) << 16).view(np.float32)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(module, "_CHUNK_BYTES", 600)
    monkeypatch.setattr(module, "_CONVERTED_ELEMENTS", 150)


@pytest.fixture
def save(tmp_path):
    def save(data):
        (tmp_path / "w.safetensors").write_bytes(data)
        return open_source(tmp_path / "w.safetensors")

    return save


@pytest.fixture
def source(save):
    others = {"half": A.astype(np.float16), "brain": BRAIN, "mask": np.ones(3, np.uint8)}
    return save(safetensors(a=A, b=B, odd=ODD, vector=BRAIN[0], scalar=A[0, 0], **others))


def values(matrix):
    return np.asarray(matrix.unpack())


def test_tensors_arrive_as_the_file_has_them(source, device):
    weights = Weights(source)
    for name, expected in ("a", A), ("half", A.astype(np.float16)), ("brain", WIDENED):
        matrix = weights.matrix(name)
        assert (matrix.format, matrix.device) == (source.tensors[name].format, device)
        np.testing.assert_array_equal(values(matrix), expected)
        np.testing.assert_array_equal(values(weights.matrix(name, transposed=True)), expected.T)
    for name, expected in ("vector", WIDENED[0]), ("scalar", A[0, 0]), ("odd", ODD):
        np.testing.assert_array_equal(np.asarray(weights.array(name)), expected, strict=True)


def test_matrices_of_one_format_and_width_stack(source):
    weights = Weights(source, "cpu")
    np.testing.assert_array_equal(values(weights.matrix("b", "a")), np.vstack([B, A]))
    assert weights.can_stack("a", "b") and Weights(source, "cpu", "q8_0").can_stack("a", "half")
    for other in ("half", "odd"):
        assert not weights.can_stack("a", other)
        with pytest.raises(ValueError, match="cannot stack"):
            weights.matrix("a", other)


@pytest.mark.desktop
@pytest.mark.parametrize("format", ["q8_0", "Q4_0", "q4_1", "q5_0", "q5_1"])
def test_quantising_agrees_with_the_gguf_package(source, format):
    import gguf

    def rounded(x, format):
        kind = gguf.GGMLQuantizationType[format.upper()]
        return gguf.dequantize(gguf.quantize(np.ascontiguousarray(x), kind), kind)

    weights = Weights(source, "cpu", format)
    for matrix, expected in [
        (weights.matrix("b", "brain"), rounded(np.vstack([B, WIDENED]), format)),
        (weights.matrix("odd", transposed=True), rounded(ODD.T, format)),
        (weights.matrix("a", precise=True), rounded(A, "q8_0")),
        (weights.matrix("odd"), ODD),
        (Weights(source, "cpu", "float16").matrix("odd", precise=True), ODD.astype(np.float16)),
    ]:
        np.testing.assert_array_equal(values(matrix), expected)


def test_quantised_weights_are_left_as_they_are(save):
    quants = np.arange(-32, 32, dtype=np.int8).reshape(2, 32)
    blocks = b"".join(np.float16(0.5).tobytes() + row.tobytes() for row in quants)
    weights = Weights(save(build(tensors=[tensor()]) + blocks), "cpu", "q4_0")
    assert weights.matrix("w").format == "q8_0"
    np.testing.assert_array_equal(values(weights.matrix("w")), quants / 2)
    np.testing.assert_array_equal(np.asarray(weights.array("w")), quants / 2)


def test_mistakes_are_named(source):
    weights = Weights(source, "cpu")
    with pytest.raises(ValueError, match="no tensor 'z'"):
        weights.check_fits(["a", "z"])
    with pytest.raises(ValueError, match="'mask' is uint8"):
        weights.check_fits(["mask"])
    with pytest.raises(ValueError, match="'vector' should be a matrix"):
        weights.matrix("vector")
    for format in ("q3", "q4_k"):
        with pytest.raises(ValueError, match=f"{format}.*q4_0"):
            Weights(source, "cpu", format)
    with pytest.raises(TypeError, match="format's name"):
        Weights(source, "cpu", True)


@pytest.mark.parametrize("format", ["float16", "q8_0"])
def test_a_weight_that_a_format_cannot_hold_is_refused(save, format):
    with pytest.raises(ValueError, match=f"cannot convert 'w' to {format}: .*too large"):
        Weights(save(safetensors(w=A * 1e9)), "cpu", format).matrix("w")


@pytest.mark.parametrize("progress", [True, False])
def test_progress_is_shown_unless_it_is_turned_off(source, capsys, progress):
    with Weights(source, "cpu", progress=progress) as weights:
        weights.check_fits(["a"])
        weights.matrix("a")
    shown = "".join(capsys.readouterr())
    assert "loading: 100%" in shown if progress else not shown


def test_a_model_past_the_hosts_memory_is_refused_from_its_header(source, monkeypatch):
    huge = source.tensors["a"]._replace(shape=(1 << 24, 1 << 24))
    monkeypatch.setitem(source.tensors, "a", huge)
    with pytest.raises(MemoryError, match=r"too large .* take 158,329\.67 GB"):
        Weights(source, "cpu", "q4_0").check_fits(["a"])


@pytest.mark.desktop
def test_a_model_that_is_too_large_is_not_downloaded(tmp_path, monkeypatch):
    monkeypatch.setenv("WEBTENSOR_CACHE", str(tmp_path))
    header = safetensors_header({"w": (A.dtype, (1 << 24, 1 << 24))})
    with serving() as site:
        length = {"Content-Length": len(header) + (1 << 50)}
        site.answers[site.publish("/unsized", header)] = 200, length
        with pytest.raises(MemoryError, match="too large"):
            Weights(open_source(site.url + "/unsized"), "cpu").check_fits(["w"])


def test_a_failed_allocation_frees_what_was_loaded(source, gpu, engine, monkeypatch):
    def refuse(nbytes):
        raise MemoryError("no room")

    def build_model(weights):
        loaded = [weights.matrix("a"), weights.array("vector")]
        assert wt.memory().live > before
        monkeypatch.setattr(engine.pool, "take_exactly", refuse)
        return [*loaded, weights.matrix("b")]

    before = wt.memory().live
    with pytest.raises(MemoryError) as kept, Weights(source, progress=False) as weights:
        build_model(weights)
    assert wt.memory().live <= before
    assert kept.match(f"too large for the device '{engine.name}': no room")


@pytest.mark.large
@pytest.mark.desktop
@pytest.mark.parametrize("options", [{}, {"transposed": True}])
@pytest.mark.host_memory
def test_the_host_holds_only_a_part_of_a_matrix(save, engine, monkeypatch, options):
    monkeypatch.setattr(module, "_CHUNK_BYTES", 1 << 20)
    source = save(safetensors(w=np.zeros((4096, 4096), np.float32)))
    tracemalloc.start()
    try:
        Weights(source, engine.name).matrix("w", **options)
        assert tracemalloc.get_traced_memory()[1] < 48e6
    finally:
        tracemalloc.stop()
