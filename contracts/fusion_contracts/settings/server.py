"""What an operator sets for a lead that others submit to: the `[server]` table."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field, structs
from msgspec.structs import replace

from fusion_contracts.names import Amount, Count, Seconds, Token, Variable
from fusion_contracts.settings.gate import HostPattern, Reach

ApiRole = Literal["submit", "read", "approve", "ship"]
API_ROLES: tuple[ApiRole, ...] = ("submit", "read", "approve", "ship")
EVERY_PROJECT = "*"

_Project = Annotated[str, Meta(pattern=r"^(\*|[A-Za-z0-9][A-Za-z0-9_-]{0,62})$(?!\n)")]
# Keys fetched in the clear could be anybody's, unless they never leave the machine.
SafeUrl = Annotated[
    str, Meta(pattern=r"^(https://[^\s/]+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?)(/\S*)?$(?!\n)")
]


class Grant(Struct, frozen=True):
    """What a token, or the members of one of the issuer's groups, may do, and where."""

    roles: Annotated[list[ApiRole], Meta(min_length=1)]
    projects: Annotated[list[_Project], Meta(min_length=1)]


class StaticToken(Grant, frozen=True):
    """A bearer token. The file holds the name of its variable or its hash, never the token."""

    env: Variable | None = None
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}$(?!\n)")] | None = None

    def __post_init__(self) -> None:
        if (self.env is None) == (self.sha256 is None):
            raise ValueError("give either `env`, the variable that holds the token, or `sha256`, its hash")


class LoginSettings(Struct, frozen=True):
    """The lead as the issuer's client, so that people log in to the page."""

    client_id: Annotated[str, Meta(min_length=1)]
    url: SafeUrl  # the page, as a browser reaches it
    client_secret_env: Variable | None = None  # None: a public client
    scopes: list[str] = field(default_factory=lambda: ["profile", "email"])  # besides `openid`
    hours: Annotated[float, Meta(gt=0, le=12)] = 8  # how long a session lasts


class OidcSettings(Struct, frozen=True):
    """An issuer whose JWTs are accepted. A claim's name may be a dotted path."""

    issuer: SafeUrl
    audience: Annotated[str, Meta(min_length=1)]
    jwks_url: SafeUrl | None = None  # None: as the issuer's discovery document says
    name_claim: str = "sub"
    roles_claim: str = "roles"
    projects_claim: str = "projects"
    groups_claim: str = "groups"
    groups: dict[str, Grant] = {}  # by the group's name or path
    login: LoginSettings | None = None


class Ceiling(Struct, frozen=True):
    """What one project may have. `usd`, `tokens` and `minutes` are the largest budget of one run."""

    usd: Amount | None = None
    tokens: Count | None = None
    minutes: Amount | None = None
    runs_at_once: Count | None = None
    agents_at_once: Count | None = None
    usd_per_day: Amount | None = None
    agents: list[str] | None = None  # those that it may name; None is any
    judges: list[str] | None = None
    pools: list[Token] | None = None
    memory_mb: Count | None = None
    processes: Count | None = None
    timeout: Seconds | None = None  # for each time limit of `[gate]`
    disk_mb: Count | None = None


class WebhookSettings(Struct, frozen=True):
    """An address that is told when a run ends, is approved or ships."""

    url: SafeUrl | None = None
    secret_env: Variable | None = None  # the variable that holds the signing secret
    projects: Annotated[list[_Project], Meta(min_length=1)] = field(default_factory=lambda: [EVERY_PROJECT])
    format: Literal["json", "slack"] = "json"
    url_env: Variable | None = None  # in place of `url`, where the address is itself a secret

    def __post_init__(self) -> None:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either `url`, or `url_env`, the variable that holds it")
        if self.format == "json" and not self.secret_env:
            raise ValueError("give `secret_env`, the variable that holds the signing secret")


class ServerSettings(Struct, frozen=True):
    queue_timeout: Seconds = 3600  # how long a job may wait for a worker
    upload_mb: Count = 2048
    gate_env: list[Variable] = []  # what a submitter's `gate.env` or a check's `env` may name, besides the operator's
    gate_read: list[str] = []  # likewise for `gate.read`, with all that lies inside
    tokens: dict[str, StaticToken] = {}  # by the name that the record shows
    oidc: OidcSettings | None = None
    ceilings: dict[_Project, Ceiling] = {}  # by project; "*" fills in what a project's own leaves out
    gate_check_env: list[Variable] = []  # what only a check's `env` may name
    gate_include: list[str] = []  # the files that `gate.include` may bring, as .gitignore patterns
    gate_home: list[str] = []  # likewise for `gate.home`
    gate_services: list[str] = []  # the names under which a submitter may define services; "*" is any
    webhooks: dict[Token, WebhookSettings] = {}
    retention_days: Amount | None = None  # after which `gc` frees all of a closed run that its receipt does not need
    gate_hosts: list[HostPattern] = []  # what a submitter's `gate.hosts` may name, besides the operator's
    gate_network: Reach = "closed"  # "host" lets a submitter's `setup` and checks ask for the whole network
    self_approval: bool = True  # whether a run may be approved by whoever submitted it, or a run that it follows
    url: SafeUrl | None = None  # the review page, as a browser reaches it, for webhooks' links

    def page_of(self, run: str) -> str | None:
        login = self.oidc.login if self.oidc else None
        root = self.url or (login.url if login else None)
        return root and f"{root.rstrip('/')}/runs/{run}"

    def ceiling(self, project: str) -> Ceiling:
        own = structs.asdict(self.ceilings.get(project, Ceiling()))
        given = {name: value for name, value in own.items() if value is not None}
        return replace(self.ceilings.get(EVERY_PROJECT, Ceiling()), **given)

    def ceiling_key(self, project: str, limit: str) -> str:
        """Where in the config that limit of a project stands, or would."""
        general, own = (getattr(self.ceilings.get(name), limit, None) for name in (EVERY_PROJECT, project))
        table = f'"{EVERY_PROJECT}"' if own is None and general is not None else project
        return f"server.ceilings.{table}.{limit}"
