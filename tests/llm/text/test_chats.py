from datetime import date

import pytest

from tests.llm.text import samples
from webtensor.llm.tokenizer import Tokenizer

HELLO = [{"role": "user", "content": "Hello"}]
CALL = {"function": {"name": "weather", "arguments": {"z": "<Zürich>", "a": 1}}}
CONVERSATION = [
    {"role": "system", "content": " Be brief. "},
    {"role": "user", "content": "{{ 1 + 1 }}\nin Zürich?"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "content": "rain"},
    {"role": "assistant", "content": "<think>hm</think>\nRain."},
]
TEMPLATE = """\
{{- bos_token }}
{% macro show(call, indent=none) %}{{ call.function | tojson(indent=indent) }}{% endmacro %}
{% set ns = namespace(last=-1, seen=[]) %}
{% for message in messages[::-1] %}
    {% if message.role != 'user' %}{% continue %}{% endif %}
    {% set ns.last = messages | length - loop.index %}
    {% break %}
{% endfor %}
{% for message in messages if message.role != 'nobody' %}
    {% set ns.seen = ns.seen + [message.role] %}
    {% if message.tool_calls is defined %}
        {% for key, value in message.tool_calls[0].function.arguments | items %}
{{ key ~ '=' ~ value }}{{ ',' if not loop.last }} {{ loop.length }}
        {% endfor %}
{{ show(message.tool_calls[0]) }}{{ show(message.tool_calls[0], 2) }}
    {% elif message.role == 'assistant' %}
        {% generation %}
{{ message.content.split('</think>')[-1].lstrip() + eos_token }}{% endgeneration %}
    {% else %}
{{ '%s %d: ' % (message.role, loop.index0 % 2) }}
{{- message['content'] | trim | replace('\\n', ' ') }}
    {% endif %}
{% endfor %}
{% set roles | upper %}{{ ns.seen | unique | map('title') | join(', ') }}{% endset %}
{% filter indent(2, true) %}{{ roles }} {{ ns.last * 2 ** 3 }}{% endfilter %}
{{ messages | selectattr('role', 'equalto', 'tool') | map(attribute='content') | list }}
{{ tools is none }} {{ documents is none }} {{ absent | default('{}!'.format(mood)) }} {{ '-' * 3 }}
{% if add_generation_prompt %}assistant:{% endif %}
"""


@pytest.fixture
def tokenizer(tmp_path):
    settings = {"bos_token": {"__type": "AddedToken", "content": "<s>"}, "eos_token": "</s>"}
    files = {"tokenizer_config_json": settings, "chat_template_jinja": TEMPLATE}
    return Tokenizer.load(samples.save(tmp_path, **files))


@pytest.mark.desktop
@pytest.mark.parametrize("prompt", [True, False])
def test_a_template_renders_as_in_transformers(tokenizer, tmp_path, prompt):
    from transformers import PreTrainedTokenizerFast

    expected = PreTrainedTokenizerFast.from_pretrained(tmp_path).apply_chat_template(
        CONVERSATION, add_generation_prompt=prompt, tokenize=False, mood="calm"
    )
    assert tokenizer.render(CONVERSATION, prompt, mood="calm") == expected


def test_a_long_conversation_is_within_the_allowance(tokenizer):
    messages = CONVERSATION * 100 + [{"role": "user", "content": "long " * 400_000}]
    assert tokenizer.render(messages, mood="").count("Rain.</s>") == 100


def test_a_template_may_cut_one_long_text_out_of_another(tokenizer):
    template = "{{ messages[0].content.replace(thought, '') | replace('b', thought) | length }}"
    messages = [{"role": "user", "content": "a" * 10**5 + "b"}]
    assert tokenizer.render(messages, chat_template=template, thought="a" * 10**5) == "100000"


def test_a_template_knows_the_date(tokenizer):
    before = date.today()
    text = tokenizer.render(HELLO, chat_template="{{ strftime_now('%Y-%m-%d') }}")
    assert before <= date.fromisoformat(text) <= date.today()


def test_which_template_is_used(tmp_path):
    def render(found, jinja=None, **variables):
        files = {"tokenizer_config_json": {"chat_template": found}, "chat_template_jinja": jinja}
        return Tokenizer.load(samples.save(tmp_path, **files)).render(HELLO, **variables)

    listed = [{"name": name, "template": name.upper()} for name in ("rag", "tool_use", "default")]
    assert render("plain") == "plain"
    assert render(listed) == "DEFAULT"
    assert render(listed, tools=[{}]) == "TOOL_USE"
    assert render(listed, chat_template="rag") == "RAG"
    with pytest.raises(ValueError, match=r"no default template.*\['rag'\]"):
        render(listed[:1])
    with pytest.raises(ValueError, match="'rug' is neither Jinja nor one of"):
        render(listed, chat_template="rug")
    with pytest.raises(ValueError, match="has no chat template"):
        render(None)
    assert render("plain", jinja="own file") == "own file"


@pytest.mark.parametrize(
    ("messages", "error", "message"),
    [
        ("Hello", TypeError, "must be a list like"),
        (HELLO[0], TypeError, "not dict"),
        ([], ValueError, "is empty"),
        ([*HELLO, "Hi"], TypeError, r"messages\[1\] must be a dict"),
        ([{"content": "a"}], ValueError, "has no 'role'"),
        ([{"role": "user", "text": "a"}], ValueError, "has no 'content'"),
        ([{"role": "user", "content": None}], TypeError, "must be a str, not NoneType"),
    ],
)
def test_bad_messages_are_named(tokenizer, messages, error, message):
    with pytest.raises(error, match=message):
        tokenizer.render(messages)


def repeating(step):
    start = "{% set ns = namespace(x='ab') %}{% for i in range(99) %}"
    return start + "{% set ns.x = " + step + " %}{% endfor %}{{ ns.x }}"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ raise_exception('roles must alternate') }}", "refuses these messages: roles must"),
        ("a\n{% if %}", "not valid Jinja, on line 2"),
        ("{{ messages | nonesuch }}", "No filter named 'nonesuch'"),
        ("{{ messages[3].content }}", "failed: UndefinedError"),
        ("{% include 'config.json' %}", "failed: TypeError"),
        ("{{ messages.__class__ }}", "unsafe.*'__class__'"),
        ("{{ raise_exception.__globals__ }}", "unsafe.*'__globals__'"),
        ("{{ messages | attr('__class__') }}", "unsafe"),
        ("{{ '{0.__class__}'.format(messages) }}", "unsafe"),
        ("{{ messages[0].clear() }}", "unsafe.*'clear'"),
        ("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", "RecursionError|too deep"),
        ("{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}", "long"),
        ("{% for i in range(99999) %}{{ 'a' * 99999 }}{% endfor %}", "runs for too long"),
        ("{{ 'a' * 10 ** 12 }}", "value that is too large"),
        ("{{ 9 ** (9 ** 9) }}", "number that is too large"),
        ("{{ 'a' | center(10 ** 12) }}", "too large"),
        ("{{ ['a'] | map('center', 10 ** 12) | list }}", "too large"),
        ("{{ 'a'.ljust(10 ** 12) }}", "too large"),
        ("{{ '%999999999999s' % 'a' }}", "too large"),
        ("{{ '%*s' % (10 ** 12, 'a') }}", "too large"),
        ("{{ '{:{}}'.format('a', 10 ** 12) }}", "too large"),
        ("{{ '{:>999999999999}'.format('a') }}", "too large"),
        ("{{ ('a' * 999999).replace('a', 'a' * 999999) }}", "too large"),
        (repeating("ns.x + ns.x"), "too large"),
        (repeating("ns.x ~ ns.x"), "too large"),
        (repeating("[ns.x, ns.x]"), "too long"),
        ("{{ 1 }}" * 50_000, "over 200,000 characters"),
    ],
    ids=lambda text: text[-40:],
)
def test_a_broken_or_hostile_template_is_stopped(tokenizer, template, message):
    with pytest.raises(ValueError, match=f"the chat template of .*({message})"):
        tokenizer.render(HELLO, chat_template=template)
    assert HELLO == [{"role": "user", "content": "Hello"}]
