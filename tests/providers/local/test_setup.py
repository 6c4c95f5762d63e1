import pytest

from hustings.providers.calls import SetupError
from hustings.providers.local import LocalProvider, provider
from hustings.providers.settings import ModelSettings, ProviderSettings


@pytest.mark.parametrize(
    ("missing", "keys", "remedy"),
    [
        ("torch", {}, 'pip install "hustings[local]"'),
        ("bitsandbytes", {"precision": "4bit"}, "pip install bitsandbytes"),
        ("", {"id": "./nowhere"}, "there is no model at"),
        ("", {"extra_body": {"best_of": 2}}, "does not know `best_of`"),
    ],
)
def test_what_cannot_work_is_refused_with_the_remedy(monkeypatch, tmp_path, missing, keys, remedy):
    monkeypatch.setattr(provider, "find_spec", lambda name: name != missing)
    model = ModelSettings(**{"provider": "p", "id": "org/model", **keys})
    with pytest.raises(SetupError) as caught:
        LocalProvider("p", ProviderSettings(kind="local"), [model], {}, tmp_path)
    assert remedy in str(caught.value)
