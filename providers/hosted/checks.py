"""Whether a provider's settings fit its kind. Every refusal names the key and the remedy."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from urllib.parse import urlsplit

import orjson

from ..calls import SetupError
from ..settings import PARAMS, LocalModelKeys, LocalProviderKeys, ModelSettings, ProviderSettings
from .kind import Kind
from .kinds import ALIASES, COMPATIBLE, KINDS

_OWN_MACHINE = ("vllm", "local")
_HTTP_KEYS = ("base_url", "api_key_env", "headers", "ca_file")
_PLACES = {
    "region": (r"[a-z][a-z0-9-]*", "the cloud's name for it, such as eu-west-1 or europe-west4"),
    "project": (r"[a-z0-9][a-z0-9.:-]*", "the id of your Google Cloud project"),
}
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[ -~]*")


def kind_name(settings: ProviderSettings) -> str:
    name = settings.kind.strip().lower()
    name = ALIASES.get(name, name)
    if name not in KINDS:
        near = "".join(f" Did you mean {match!r}?" for match in get_close_matches(name, KINDS, 1))
        raise SetupError(
            f"kind: there is no kind {settings.kind!r}.{near} The kinds are {', '.join(KINDS)}. "
            'For any other OpenAI-compatible server, use kind = "openai" with its base_url.'
        )
    return name


def kind_of(settings: ProviderSettings) -> Kind:
    """The row that describes this provider."""
    name = kind_name(settings)
    kind = KINDS[name]
    return COMPATIBLE if name == "openai" and not at_vendor(kind, settings) else kind


def base_urls(settings: ProviderSettings) -> list[str]:
    """The addresses that the study gives, checked."""
    given = settings.base_url
    if given == []:
        raise SetupError("base_url: the list is empty. Give an address, or remove the key.")
    return [
        check_url("base_url", url) for url in ([given] if isinstance(given, str) else given or [])
    ]


def addresses(settings: ProviderSettings) -> list[str]:
    """Where requests go: the study's addresses, or else the vendor's for the study's region."""
    kind = kind_of(settings)
    own = kind.regions.get(settings.region or "") or kind.regions.get("*", kind.url)
    return base_urls(settings) or ([filled(own, settings)] if own else [])


def filled(template: str, settings: ProviderSettings) -> str:
    return template.format(region=settings.region, project=settings.project)


def signs_in(kind: Kind, settings: ProviderSettings, env: Mapping[str, str]) -> bool:
    """Whether a cloud's library stands in for a key. Unasked, it does so only at the vendor."""
    if settings.sign_in is not None or kind.cloud in ("", "entra"):
        return bool(settings.sign_in)
    return not (settings.api_key_env or env.get(kind.key_env) or base_urls(settings))


def check_url(key: str, url: str) -> str:
    url = url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        parts, valid = None, False
    if parts and parts.username is not None:
        raise SetupError(f"{key}: take the user and password out of the address; use api_key_env.")
    if not valid or re.search(r"[\x00-\x20<>\\]", url):
        # Not quoted, since a malformed address may hold a password.
        raise SetupError(f"{key}: this is not a web address. Write it like http://HOST:8000/v1.")
    return url


def at_vendor(kind: Kind, settings: ProviderSettings) -> bool:
    """Whether every request goes to the vendor's own hosts."""
    suffixes = tuple(f".{domain}" for domain in kind.domains)
    return all(f".{urlsplit(url).hostname}".endswith(suffixes) for url in base_urls(settings))


def check_provider(settings: ProviderSettings) -> None:
    name, kind = kind_name(settings), kind_of(settings)
    foreign = [key for row in KINDS.values() for key in row.keys if key not in kind.keys]
    if name not in _OWN_MACHINE:
        foreign += LocalProviderKeys.model_fields
    if name == "local":
        foreign += _HTTP_KEYS
    for key in foreign:
        if getattr(settings, key) != ProviderSettings.model_fields[key].default:
            raise SetupError(f"{key}: the kind {name!r} does not take this key. Remove it.")
    _check_place(name, kind, settings)
    if settings.sign_in and settings.api_key_env:
        raise SetupError("sign_in: this takes the place of api_key_env. Remove one of the two.")
    if not addresses(settings) and name not in _OWN_MACHINE:
        raise SetupError(
            f"base_url: the kind {name!r} needs one, such as https://RESOURCE.{kind.domains[0]}."
        )
    if settings.batch:
        _check_batch("batch", settings)
    for header, value in settings.headers.items():
        if not _HEADER_NAME.fullmatch(header) or not _HEADER_VALUE.fullmatch(value):
            raise SetupError(
                f"headers: {header!r} cannot be sent. A header's name is one word, "
                "and its value is ASCII text on one line."
            )
    if settings.api_key_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", settings.api_key_env):
        raise SetupError(
            "api_key_env: give the name of an environment variable, such as LAB_KEY, "
            "and put the key itself in that variable or in .env."
        )
    _check_body("extra_body", settings.extra_body)


def _check_place(name: str, kind: Kind, settings: ProviderSettings) -> None:
    """The region and the project, which become part of an address."""
    for key, (pattern, example) in _PLACES.items():
        value = getattr(settings, key)
        if value is None and key in kind.needs:
            raise SetupError(f"{key}: the kind {name!r} needs it. Add {example}.")
        if value is not None and kind.needs and not re.fullmatch(pattern, value):
            raise SetupError(f"{key}: {value!r} cannot be part of an address. Give {example}.")
    regions = [*kind.regions, "international"] if kind.url else [*kind.regions]
    if not kind.needs and settings.region not in (None, *regions):
        choices = " and ".join(f'"{region}"' for region in sorted(regions, reverse=True))
        raise SetupError(f"region: the kind {name!r} has {choices}. Choose one.")


def check_model(settings: ProviderSettings, model: ModelSettings) -> None:
    name, kind = kind_name(settings), kind_of(settings).for_model(model)
    place = f"model {model.id!r}"
    in_api = ' with api = "chat"' if model.api == "chat" and kind.responses else ""
    for key, wanted, offered, lack in (
        ("api", model.api == "responses", kind.responses, "has no Responses API"),
        ("structured", model.structured, kind.structured, "cannot hold a reply to a list"),
        ("search", model.search, kind.search is not None, f"has no web search{in_api}"),
        ("cache", model.cache, kind.cache_marks, "caches unasked, or not at all"),
    ):
        if wanted and not offered:
            raise SetupError(f"{place}, {key}: the kind {name!r} {lack}. Remove the key.")
    if model.structured and model.logprobs:
        raise SetupError(
            f"{place}, structured: this stands in for logprobs. Remove one of the two."
        )
    if model.search:
        _check_search(f"{place}, search", settings, model)
    if model.batch:
        _check_batch(f"{place}, batch", settings)
    _check_body(f"{place}, extra_body", model.extra_body)
    for param in model.omit:
        if param not in PARAMS or param in kind.required or param in model.params:
            raise SetupError(
                f"{place}, omit: {param!r} cannot be left out. List only parameters that the "
                f"model neither sets nor needs, out of {', '.join(PARAMS)}."
            )
    if name in _OWN_MACHINE:
        return
    for key, declared in LocalModelKeys.model_fields.items():
        if getattr(model, key) != declared.default:
            raise SetupError(f"{place}, {key}: only vllm and local take this key. Remove it.")
    if model.opening and not kind.traits.exact:
        raise SetupError(
            f"{place}, opening: only vllm, sglang and local can begin a reply. Remove it."
        )
    for param in model.params:
        if param not in (*kind.params, "search") and not (param == "thinking" and kind.thinking):
            raise SetupError(
                f"{place}, {param}: the kind {name!r} has no such parameter. Remove it, "
                "or send the provider's own field through extra_body."
            )
    for param in kind.required:
        if param not in model.params:
            raise SetupError(f"{place}, {param}: the kind {name!r} needs it. Add `{param} = 1024`.")
    if model.logprobs and not kind.traits.logprobs and kind.format != "openai":
        raise SetupError(f"{place}, logprobs: the kind {name!r} has none. Remove the key.")
    if "folder_id" in kind.keys and not settings.folder_id and "://" not in model.id:
        raise SetupError(
            f"{place}: set the provider's folder_id, or give the id as gpt://FOLDER/NAME/VERSION."
        )


def api_key(kind: Kind, settings: ProviderSettings, env: Mapping[str, str]) -> str:
    """The key to send, or "" where none is wanted."""
    if signs_in(kind, settings, env):
        return ""
    variable = settings.api_key_env
    if variable is None:
        given = kind.auth[0].lower() in map(str.lower, settings.headers)
        if given or not kind.key_env or not at_vendor(kind, settings):
            return ""
        variable = kind.key_env
    key = env.get(variable, "").strip()
    if not key:
        if len(variable) >= 24 and variable != variable.upper():
            raise SetupError("api_key_env: give the name of the key's variable, not the key.")
        raise SetupError(
            f"the API key is missing. Set the environment variable {variable}, "
            f"or put a line {variable}=... in a file named .env beside the study."
        )
    if not _HEADER_VALUE.fullmatch(key):
        raise SetupError(
            f"the key in {variable} holds a line break or a character outside ASCII. Copy it again."
        )
    return key


def _check_batch(place: str, settings: ProviderSettings) -> None:
    if not kind_of(settings).batches:
        able = ", ".join(name for name, kind in KINDS.items() if kind.batches)
        raise SetupError(f"{place}: only the kinds {able} have a Batch API. Remove the key.")
    if kind_name(settings) == "azure" and "/deployments/" in "".join(base_urls(settings)):
        raise SetupError(f"{place}: batches belong to the resource. End base_url after its host.")
    if len(base_urls(settings)) > 1:
        raise SetupError(f"{place}: a batch lives on one server. Give a single base_url.")


def _check_search(place: str, settings: ProviderSettings, model: ModelSettings) -> None:
    if settings.batch if model.batch is None else model.batch:
        raise SetupError(f"{place}: searches are not sent in batches. Set batch = false.")
    if model.logprobs or model.structured:
        raise SetupError(
            f"{place}: a reply that cites is read from its text. Remove logprobs and structured."
        )


def _check_body(place: str, body: Mapping[str, object]) -> None:
    for key in ("stream", "messages", "contents", "input"):
        if key in body:
            raise SetupError(f"{place}: hustings sets {key!r} itself. Remove it.")
    try:
        orjson.dumps(body)
    except TypeError as error:
        raise SetupError(f"{place}: this cannot be sent as JSON ({error}).") from None
