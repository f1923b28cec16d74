"""A profile's table."""

from types import SimpleNamespace

import webtensor as wt
from tests.notebook.pages import HOSTILE, Page
from webtensor.runtime.profiling import Compile, Decision, Fallback, Profile, Transfer


def dispatch(kernel, seconds):
    return SimpleNamespace(kernel=kernel, ops=("a", "b"), shape=(2,), source="fn", seconds=seconds)


def test_runs_are_totalled_and_the_slowest_kernel_leads():
    profile = Profile(
        [dispatch("quick", 0.001), *2 * [dispatch("slow", 0.0015)]],
        [Compile("slow", 1.5, "fn")],
        2 * [Transfer("upload", 1000)],
        [Fallback("svd", "only NumPy implements it")],
        [*2 * [Decision("cpu", "it is sooner", 1e-5, 2e-3)], Decision("webgpu", "it must")],
    )
    page = Page(profile._repr_html_())
    assert page.text.startswith(
        "3 dispatches in 4 ms on the GPU · 1 compiled in 1.50 s · 2.0 kB up"
    )
    assert page.rows[1:3] == [
        ["3 ms", "75%", "2", "(2,)", "slow a, b fn"],
        ["1 ms", "25%", "1", "(2,)", "quick a, b fn"],
    ]
    assert page.rows[4] == ["svd", "1", "only NumPy implements it"]
    assert page.rows[6] == ["cpu", "2", "it is sooner", "20 µs", "4 ms"]
    assert page.rows[7] == ["webgpu", "1", "it must", "\N{EN DASH}", "\N{EN DASH}"]


def test_what_is_missing_is_said():
    assert Page(Profile()._repr_html_()).text == "0 dispatches"
    page = Page(Profile([dispatch(str(n), None) for n in range(45)])._repr_html_())
    assert "no GPU times" in page.text
    assert (len(page.all("details")), "and 5 more" in page.text) == (40, True)


def test_a_kernels_wgsl_is_there_and_stays_text(gpu):
    source = f"// {HOSTILE}\nfn main(i: u32) {{ y[i] = x[i]; }}"
    with wt.profile() as profile:
        wt.synchronize(wt.kernel(source, "x", "y", name=HOSTILE)(wt.ones(3)))
    profile.fallbacks.append(Fallback(HOSTILE, HOSTILE))
    profile.decisions.append(Decision(HOSTILE, HOSTILE))
    page = Page(profile._repr_html_())
    page.assert_inert()
    assert source in page.raw
    assert all(each.source in page.raw for each in profile.dispatches)
