"""Signing in to AWS, Google Cloud and Entra ID, each with its vendor's own library.

The libraries block, so they run in a thread. They only find, renew and apply credentials: requests
for replies go through our transport. They read `os.environ` alone, so what a study's `.env` holds
is handed to them.
"""

import asyncio
import math
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from datetime import UTC
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import time
from typing import Any, TypeVar

from ..calls import Failure, Fault, SetupError
from ..secrets import Secrets
from ..settings import ProviderSettings
from .auth import Credentials, Grant

T = TypeVar("T")

_DEADLINE = 120
_HOUR = 3600


class Cloud(Credentials):
    module: str
    extra: str
    """The extra of our package that installs `module`."""

    def __init__(
        self, settings: ProviderSettings, env: Mapping[str, str], folder: Path, secrets: Secrets
    ) -> None:
        super().__init__()
        try:
            installed = find_spec(self.module)
        except ImportError:
            installed = None
        if not installed:
            raise SetupError(
                f"signing in takes the cloud's own library. Run "
                f'pip install "hustings[{self.extra}]", or name an API key in api_key_env.'
            )
        self._settings = settings
        self._env = env
        self._folder = folder
        self._secrets = secrets
        self._worked = False
        secrets.add_named({k: v for k, v in env.items() if k.startswith(("AWS_", "AZURE_CLIENT"))})

    @abstractmethod
    def _sign_in(self) -> Grant: ...

    async def fetch(self) -> Grant:
        grant = await self._in_thread(self._sign_in)
        self._secrets.add(grant.token)
        self._worked = True
        return grant

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            async with asyncio.timeout(_DEADLINE):
                return await asyncio.to_thread(work)
        except Exception as error:  # Each library has its own errors, and wraps those of others.
            said = self._secrets.hide(" ".join(str(error).split()))[:300] or type(error).__name__
        # What worked earlier in the night may work again, as when its issuer is away for a while.
        fault = Fault.RETRY if self._worked else Fault.ACCOUNT
        raise Failure(fault, "cannot sign in", said, outage=self._worked)


class _Signature(Grant):
    """AWS takes no token: each request is signed."""

    def __init__(self, sign: Callable[..., Any]) -> None:
        super().__init__("", math.inf)
        self._sign = sign

    async def headers(self, method: str, url: str, body: bytes | None) -> Mapping[str, str]:
        return await self._sign(method, url, body)


class Aws(Cloud):
    module, extra = "botocore", "bedrock"
    remedy = "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
    _token = ""

    def _sign_in(self) -> Grant:
        env = self._env
        names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
        if env.get(names[0]) and env.get(names[1]):
            found = import_module("botocore.credentials").Credentials(*map(env.get, names))
        else:
            # A new session reads the files again, which another program may have renewed.
            session = import_module("botocore.session").Session(profile=env.get("AWS_PROFILE"))
            found = session.get_credentials()
        if found is None:
            raise LookupError("No AWS credentials were found.")
        found.get_frozen_credentials()
        return _Signature(partial(self._sign, found))

    async def _sign(self, found: Any, method: str, url: str, body: bytes | None) -> dict[str, str]:
        def signed() -> dict[str, str]:
            request = import_module("botocore.awsrequest").AWSRequest(method, url, data=body)
            frozen = found.get_frozen_credentials()  # This renews those that are about to expire.
            signer = import_module("botocore.auth").SigV4Auth
            signer(frozen, "bedrock", self._settings.region).add_auth(request)
            return dict(request.headers.items())

        headers = await self._in_thread(signed)
        if (token := headers.get("X-Amz-Security-Token", "")) != self._token:
            self._token = token
            self._secrets.add(token)
        return headers


class Google(Cloud):
    module, extra = "google.auth", "vertex"
    remedy = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."

    def _sign_in(self) -> Grant:
        library = import_module("google.auth")
        scopes = ["https://www.googleapis.com/auth/cloud-platform"]
        name = self._env.get("GOOGLE_APPLICATION_CREDENTIALS")
        if name and ("{" in name or "private_key" in name):
            # The library's own error would quote it.
            raise ValueError("GOOGLE_APPLICATION_CREDENTIALS takes a file's path, not its content.")
        if name and name != os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
            path = Path(name).expanduser()
            path = path if path.exists() else self._folder / path
            found, _ = library.load_credentials_from_file(str(path), scopes)
        else:
            found, _ = library.default(scopes)
        found.refresh(import_module("google.auth.transport.requests").Request())
        expires = found.expiry.replace(tzinfo=UTC).timestamp() if found.expiry else time() + _HOUR
        # A person's own credentials belong to no project, so they name the one whose quota counts.
        header = "x-goog-user-project"
        project = self._env.get("GOOGLE_CLOUD_QUOTA_PROJECT") or found.quota_project_id
        given = header in map(str.lower, self._settings.headers)
        return Grant(found.token, expires, {header: project} if project and not given else {})


class Entra(Cloud):
    module, extra = "azure.identity", "azure"
    remedy = "Run `az login`, or set AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET."

    def _sign_in(self) -> Grant:
        library, env = import_module("azure.identity"), self._env
        app = [env.get(f"AZURE_{name}") for name in ("TENANT_ID", "CLIENT_ID", "CLIENT_SECRET")]
        if all(app):
            # Discovery would ask Microsoft's public cloud about an authority that the user named.
            authority = env.get("AZURE_AUTHORITY_HOST")
            found = library.ClientSecretCredential(
                *app, authority=authority, disable_instance_discovery=True
            )
        else:
            found = library.DefaultAzureCredential()
        with found:
            scope = self._settings.scope or "https://cognitiveservices.azure.com/.default"
            token = found.get_token(scope)
        return Grant(token.token, token.expires_on)


CLOUDS: Mapping[str, type[Cloud]] = {"aws": Aws, "google": Google, "entra": Entra}
