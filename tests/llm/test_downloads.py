"""Models on a server, from the desktop."""

import json
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from tests.io.test_gguf import SAMPLE, build, tensor
from tests.llm.hosting import contents, safetensors, serving
from webtensor.llm.sources import open_source

pytestmark = pytest.mark.desktop

OLD, NEW = (np.arange(300_000, dtype=np.float32) + start for start in (0, 1))
REPOSITORY = "/owner/name/resolve/main"


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server that is also the Hub, and empty caches."""
    from huggingface_hub import constants

    with serving() as site:
        template = site.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", site.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("WEBTENSOR_CACHE", str(tmp_path / "ours"))
        monkeypatch.setenv("HF_TOKEN", "made-up")
        monkeypatch.chdir(tmp_path)
        yield site


@pytest.fixture(params=["url", "hub"])
def name(request, site):
    """The two ways to name the folder REPOSITORY."""
    return site.url + REPOSITORY if request.param == "url" else "owner/name"


def weights(name):
    return contents(open_source(name))["w"]


def test_a_model_is_downloaded_once_and_then_works_offline(site, name):
    site.publish(REPOSITORY, safetensors(w=OLD))
    site.files[f"{REPOSITORY}/pytorch_model.bin"] = b"not needed"
    source, arrived = open_source(name), []
    assert (source.text("config.json"), source.text("absent.json")) == ("{}", None)
    expected = source.unfetched()
    source.fetch(arrived.append)
    assert sum(arrived) == expected == len(safetensors(w=OLD))
    assert not any("pytorch" in path for _, path, _ in site.requests)

    site.requests.clear()
    assert weights(name) == OLD.tobytes()
    assert {method for method, _, _ in site.requests} == {"HEAD"}
    site.go_down()
    assert weights(name) == OLD.tobytes()
    assert open_source(name).text("absent.json") is None
    with pytest.raises(ConnectionError, match=r"127\.0\.0\.1"):
        open_source(name + "2")


def test_a_changed_file_is_downloaded_again(site, name):
    for site.commit, values in ("a" * 40, OLD), ("b" * 40, NEW):
        site.publish(REPOSITORY, safetensors(w=values))
        assert weights(name) == values.tobytes()


def test_a_file_that_changes_after_its_header_was_read_is_refused(site, name):
    site.publish(REPOSITORY, safetensors(w=OLD))
    source = open_source(name)
    assert source.tensors
    site.publish(REPOSITORY, safetensors(v=OLD[:5], w=OLD))
    with pytest.raises(ValueError, match="changed on the server"):
        contents(source)


def test_shards_and_gguf_files_are_fetched(site, name):
    index = {"weight_map": {"v": "a b#.safetensors", "w": "%2e%2e/b.safetensors"}}
    files = {"config.json": b"{}", "model.safetensors.index.json": json.dumps(index).encode()}
    files |= {"a b#.safetensors": safetensors(v=NEW), "%2e%2e/b.safetensors": safetensors(w=OLD)}
    files["q/8.gguf"] = SAMPLE
    site.files |= {f"{REPOSITORY}/{filename}": data for filename, data in files.items()}
    for _ in ("online", "offline"):
        assert contents(open_source(name)) == {"v": NEW.tobytes(), "w": OLD.tobytes()}
        assert weights(name + "/q/8.gguf") == bytes(68)
        site.go_down()


def test_a_bad_header_stops_the_download(site, name):
    site.files[f"{REPOSITORY}/a.gguf"] = build(tensors=[tensor(kind=11)], data=64 << 20)
    with pytest.raises(ValueError, match="Q3_K"):
        weights(name + "/a.gguf")
    assert site.sent.total() < 32 << 20


def test_a_full_disk_is_noticed_before_the_download(site, name, monkeypatch):
    site.publish(REPOSITORY, safetensors(w=OLD))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match=r"needs 1,200,\d+ bytes, .* has 1,000 free"):
        weights(name)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot limit the size of a file")
def test_a_disk_that_fills_during_a_download_keeps_the_stored_copy(site, name, tmp_path):
    import resource

    site.publish(REPOSITORY, safetensors(w=OLD))
    assert weights(name) == OLD.tobytes()
    stored = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.stat().st_size > 1e6}
    assert stored

    site.commit = "b" * 40
    site.publish(REPOSITORY, safetensors(w=NEW))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            weights(name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert all(path.read_bytes() == data for path, data in stored.items())
    assert weights(name) == NEW.tobytes()


def test_a_failing_server_is_not_taken_for_a_missing_file(site, name):
    site.publish(REPOSITORY, b"")
    site.answers[f"{REPOSITORY}/tokenizer_config.json"] = 503, {}
    with pytest.raises(ConnectionError, match="503"):
        open_source(name).text("tokenizer_config.json")


def test_the_token_goes_to_the_hub_alone(site, name):
    with serving() as store:
        path = site.publish(REPOSITORY, b"")
        store.files["/blob"] = data = safetensors(w=OLD)
        linked = {"Location": store.url + "/blob", "X-Linked-Size": len(data)}
        site.answers[path] = 302, linked
        assert weights(name) == OLD.tobytes()
    tokens = [{h["Authorization"] for _, _, h in each.requests} for each in (site, store)]
    assert tokens == [{"Bearer made-up" if name == "owner/name" else None}, {None}]


@pytest.mark.parametrize(
    ("status", "code", "error", "cause"),
    [
        (401, "GatedRepo", PermissionError, "is gated.*HF_TOKEN"),
        (401, "RepoNotFound", FileNotFoundError, "not found on Hugging Face"),
        (403, "", PermissionError, "refused"),
        (404, "", FileNotFoundError, "no model was found"),
    ],
)
def test_the_hubs_refusals_are_explained(site, status, code, error, cause):
    site.answers[f"{REPOSITORY}/config.json"] = status, {"X-Error-Code": code}
    with pytest.raises(error, match=cause):
        open_source("owner/name")


def test_a_name_below_a_local_folder_is_reported_as_a_path_first(site, tmp_path):
    (tmp_path / "owner" / "names").mkdir(parents=True)
    with pytest.raises(FileNotFoundError, match=r"^there is no file or folder.*Did you mean"):
        open_source("owner/name")


def test_a_repository_of_gguf_files_offers_them(site):
    site.files["/api/models/owner/name"] = b'{"siblings": [{"rfilename": "q4.gguf"}]}'
    with pytest.raises(FileNotFoundError, match=r"Name one of these files in it: q4\.gguf"):
        open_source("owner/name")


def test_a_link_to_the_hubs_page_for_a_file_means_the_file(site):
    site.files[f"{REPOSITORY}/a.gguf"] = SAMPLE
    assert weights("https://huggingface.co/owner/name/blob/main/a.gguf?download=true") == bytes(68)


@pytest.mark.parametrize("folder", ["/plain", "/unsized", "/headless", "/unstamped"])
def test_a_short_download_is_never_kept(site, folder, tmp_path):
    path = site.publish(folder, safetensors(w=OLD))
    site.cuts[path] = 1_000_000
    with pytest.raises((ConnectionError, ValueError), match=r"interrupted|truncated"):
        weights(site.url + folder)
    assert sum(file.stat().st_size for file in (tmp_path / "ours" / "models").iterdir()) < 1000
    site.cuts.clear()
    assert weights(site.url + folder) == OLD.tobytes()
    site.publish(folder, safetensors(w=NEW))
    assert weights(site.url + folder + "/?signature=1") == NEW.tobytes()
    assert weights(site.url + folder) == NEW.tobytes()
