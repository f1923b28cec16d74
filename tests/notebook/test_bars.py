"""`wt.progress`."""

import pytest

import webtensor as wt
from tests.notebook.pages import HOSTILE, Page


def test_a_bar_is_one_output_that_is_redrawn(outputs, capsys):
    assert list(wt.progress("abc", "spelling", mininterval=0)) == ["a", "b", "c"]
    (frames,) = outputs
    bars = [Page(frame).all("progress")[0] for frame in frames]
    assert [bar["value"] + bar["max"] for bar in bars] == ["03", "13", "23", "33", "33"]
    assert Page(frames[-1]).text.startswith("spelling 3/3 [")
    assert capsys.readouterr() == ("", "")


def test_an_interrupted_bar_shows_how_far_it_got(outputs):
    with pytest.raises(KeyboardInterrupt), wt.progress(total=10, mininterval=60) as bar:
        bar.update(4)
        raise KeyboardInterrupt
    assert len(outputs[0]) == 2
    assert "4/10" in Page(outputs[0][-1]).text


def test_tqdms_options_hold(outputs):
    list(wt.progress(range(2), disable=True))
    assert outputs == []
    list(wt.progress(range(2), leave=False))
    assert outputs[0][-1] == ""
    list(wt.progress(iter("ab"), unit="letter"))
    assert Page(outputs[1][-1]).text.startswith("2 [")


def test_labels_stay_text(outputs):
    with wt.progress(desc=HOSTILE, total=1) as bar:
        bar.set_postfix_str(HOSTILE)
    page = Page(outputs[0][-1])
    page.assert_inert()
    assert page.raw.count(HOSTILE) == 2


def test_a_script_gets_text_on_stderr(capsys):
    list(wt.progress(range(3), "counting"))
    printed = capsys.readouterr()
    assert (printed.out, "counting: 100%" in printed.err) == ("", True)
