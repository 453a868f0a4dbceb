"""The ways to sign in to each cloud, and which of them a judge's settings name.

Only a key that is good for models alone is taken unasked. A cloud's wider credentials must be named, and no profile,
credential chain or metadata service is consulted.
"""

from collections.abc import Mapping

from fusion_agents.program.preset import CannotStart, Key, ModelAccess, NoKey
from fusion_contracts.settings.judges import JudgeSettings

_APPLICATION = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID")
_AZURE = {"AZURE_OPENAI_AD_TOKEN": (), "AZURE_CLIENT_SECRET": _APPLICATION, "AZURE_FEDERATED_TOKEN_FILE": _APPLICATION}

# By provider: each variable that holds a credential, and the others that it needs.
_SIGN_INS: dict[str, Mapping[str, tuple[str, ...]]] = {
    "azure": _AZURE,
    "azure-responses": _AZURE,
    "bedrock": {"AWS_SECRET_ACCESS_KEY": ("AWS_ACCESS_KEY_ID",), "AWS_WEB_IDENTITY_TOKEN_FILE": ("AWS_ROLE_ARN",)},
    "vertex": {"GOOGLE_APPLICATION_CREDENTIALS": (), "GOOGLE_CREDENTIALS": ()},
}
_NEEDS = {
    "azure": ("base_url", "https://RESOURCE.openai.azure.com"),
    "azure-responses": ("base_url", "https://RESOURCE.openai.azure.com"),
    "bedrock": ("region", "us-east-1"),
    "vertex": ("project", "my-project"),
}


def is_cloud(judge: JudgeSettings) -> bool:
    return judge.kind == "model" and judge.provider_and_model()[0] in _SIGN_INS


def sign_in_of(judge: JudgeSettings, environ: Mapping[str, str]) -> ModelAccess | None:
    """The credential that the settings name, with its companions, or None for a plain key. Raises `CannotStart`."""
    provider = judge.provider_and_model()[0]
    setting, example = _NEEDS[provider]
    if not getattr(judge, setting):
        raise CannotStart(f'a model on {provider} needs `{setting}`, such as "{example}"')
    ways = _SIGN_INS[provider]
    names = [*judge.env, *filter(None, [judge.key])]
    values = {name: environ.get(name, "").strip() for name in names} | judge.vars
    named = [name for name in ([judge.key] if judge.key else values) if name in ways]
    if not named:
        for name, companions in ways.items():
            if not judge.key and values.keys() & companions:
                raise NoKey(f"it has no key: add {name} to its `env`, beside {' and '.join(companions)}")
        return None
    chosen = next((name for name in named if values[name]), None)
    if chosen is None:
        raise NoKey(f"it has no key: set {' or '.join(named)} where the judge runs")
    if missing := [name for name in ways[chosen] if not values.get(name)]:
        raise CannotStart(f"{chosen} needs {' and '.join(missing)}: list each in `env`, and set it where it runs")
    return ModelAccess(Key(chosen, values[chosen]), passed=values)
