from tests.llm import tiny


def test_each_line_is_answered_in_the_light_of_the_earlier_ones(webtensor, tmp_path):
    arguments = ("chat", tiny.write(tmp_path), "--max-tokens", "4", "--system", "Be brief")
    result = webtensor(*arguments, "--device", "cpu", stdin="Hi\n\nAnd?\n")
    ids, output = [*b"system:Be brief"], ""
    for line in (b"Hi", b"And?"):
        ids += [tiny.END, *b"user:", *line, tiny.END, *b"assistant:"]
        ids += (reply := tiny.greedy(ids, 4))
        output += bytes(reply).decode() + "\n"
    assert (result.returncode, result.stdout) == (0, output)


def test_a_refused_model_is_a_message(webtensor, tmp_path):
    result = webtensor("chat", tiny.write(tmp_path, model_type="mamba"), "--device", "cpu")
    assert result.returncode == 1
    assert result.stderr.startswith("webtensor: ")
    assert "'mamba' is not supported" in result.stderr
