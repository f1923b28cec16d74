"""Models on this computer."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.io.test_gguf import SAMPLE
from tests.llm.hosting import contents, safetensors
from webtensor.llm.sources import open_source

A, B = np.arange(6, dtype=np.float32).reshape(2, 3), np.arange(4, dtype=np.float16)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / "models" / "tiny é"
    folder.mkdir(parents=True)
    (folder / "config.json").write_text('{"a": "é"}', encoding="utf-8-sig")
    return folder


def write_index(folder, **homes):
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": homes}))


def test_a_folder_or_a_file_in_it_is_a_source(folder):
    (folder / "model.safetensors").write_bytes(safetensors(a=A, b=B))
    for name in (folder, str(folder), "models/tiny é/", folder / "model.safetensors"):
        source = open_source(name)
        assert (source.text("config.json"), source.text("absent.json")) == ('{"a": "é"}', None)
        assert source.metadata is None
        assert (source.tensors["a"].shape, source.tensors["b"].format) == ((2, 3), "float16")
        assert contents(source) == {"a": A.tobytes(), "b": B.tobytes()}


def test_a_gguf_file_stands_alone_whatever_its_name(folder):
    (folder / "sha256-1234").write_bytes(SAMPLE)
    source = open_source(folder / "sha256-1234")
    assert (source.metadata["name"], source.tensors["w"].format) == ("café", "q8_0")
    assert source.text("config.json") is None


def test_shards_are_joined_by_their_index(folder):
    (folder / "1.safetensors").write_bytes(safetensors(a=A))
    write_index(folder, a="1.safetensors", b="2.safetensors")
    with pytest.raises(FileNotFoundError, match=r"lacks its file '2\.safetensors'"):
        contents(open_source(folder))
    (folder / "2.safetensors").write_bytes(safetensors(c=B))
    with pytest.raises(ValueError, match=r"puts 'b' in 2\.safetensors, which lacks it"):
        contents(open_source(folder))
    (folder / "2.safetensors").write_bytes(safetensors(b=B))
    assert contents(open_source(folder)) == {"a": A.tobytes(), "b": B.tobytes()}


@pytest.mark.parametrize("home", ["../x", "a/../../x", "/x", "..\\x", "C:x", ".. /x", "", 3, None])
def test_an_index_cannot_name_a_file_outside_its_folder(folder, home):
    (folder.parent / "x").write_bytes(safetensors(a=A))
    write_index(folder, a=home)
    with pytest.raises(ValueError, match="not a file in its folder"):
        contents(open_source(folder))


@pytest.mark.parametrize(
    ("filename", "data", "cause"),
    [
        ("model.safetensors", safetensors(a=A)[:-1], "model.safetensors of .*truncated"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer"),
        ("model.safetensors", b"<html><body>Sign in", "HTML"),
        ("model.safetensors", b"", "empty"),
        ("model.safetensors", b"PK\3\4" + bytes(60), "pickled"),
        ("model.safetensors", b"\xff" * 8 + b"{}", "header claims"),
        ("model.safetensors.index.json", b'{"weight_map": 1}', "weight_map"),
        ("pytorch_model.bin", b"", "only pickled weights"),
        ("config.json", b"<!doctype html>", "config.json of .*HTML"),
        ("config.json", b'{"a": 1, ', "truncated"),
        ("config.json", "{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(folder, filename, data, cause):
    (folder / filename).write_bytes(data)
    with pytest.raises(ValueError, match=cause):
        source = open_source(folder)
        source.text("config.json")
        contents(source)


def test_a_folder_of_gguf_files_offers_them(folder):
    (folder.parent / "q4.gguf").write_bytes(SAMPLE)
    with pytest.raises(FileNotFoundError, match=r"Name one of these files in it: q4\.gguf"):
        open_source(folder.parent)


@pytest.mark.parametrize("name", [Path("a/b"), "./a/b", "/a/b", "a/b/c", "a/b.gguf", "~/none", "a"])
def test_a_mistyped_path_is_reported_as_one(folder, name):
    with pytest.raises(FileNotFoundError, match=r"^there is no file or folder"):
        open_source(name)


def test_a_near_miss_is_offered(folder):
    with pytest.raises(FileNotFoundError, match=r"Did you mean '.*tiny é'"):
        open_source(folder.with_name("tiny e"))


@pytest.mark.parametrize("name", [None, b"a", "", "ftp://127.0.0.1/a", "http:///a"])
def test_what_is_no_source_is_refused(name):
    with pytest.raises((TypeError, ValueError), match="URL"):
        open_source(name)


@pytest.mark.desktop
def test_a_hub_name_without_the_library_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "webtensor.llm.places.hub", raising=False)
    monkeypatch.delattr("webtensor.llm.places.hub", raising=False)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match="`llm` extra"):
        open_source("owner/name")
