import pytest

from hustings.providers.local.provider import ModelTokenizer

pytestmark = pytest.mark.model


async def test_a_template_that_reads_the_clock_gets_one_date():
    transformers = pytest.importorskip("transformers")
    tokenizer = transformers.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = "{{ strftime_now('%Y-%m-%d') }}"
    tokens = await ModelTokenizer(tokenizer).chat([{"role": "user", "content": "Hi"}], {})
    assert tokenizer.decode(tokens) == "2024-07-26"
