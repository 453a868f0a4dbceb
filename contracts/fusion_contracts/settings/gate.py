"""The gate's settings."""

import json
import posixpath
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from fusion_contracts.names import Count, Seconds, Token, Variable

Network = Literal["none", "loopback", "host"]
Reach = Literal["closed", "host"]
HOST_FORM = r"^((\*\.)?[\w-]+(\.[\w-]+)*|\[[0-9a-fA-F:]+\])(:\d{1,5})?$(?!\n)"
HostPattern = Annotated[str, Meta(max_length=260, pattern=HOST_FORM)]
"""A name or an address, with a port unless that is 80 or 443. `*.` stands for any name under a domain."""
Folder = Annotated[str, Meta(max_length=1000, pattern=r"^(?!/)(?!(.*/)?\.\.(/|$))[^\x00-\x1f]*$(?!\n)")]

# Patterns follow .gitignore.
_PROTECTED = """
    fusion.toml /.github/workflows/ /.github/actions/ /.gitlab-ci.yml /.gitlab/ci/ /.circleci/ /.ci/ /.buildkite/
    /.forgejo/workflows/ /.gitea/workflows/ /.woodpecker* /.travis.yml /.drone.yml /azure-pipelines.yml
    /bitbucket-pipelines.yml Jenkinsfile
"""
_LAYOUTS = """
    tests/ test/ __tests__/ __snapshots__/ __mocks__/ testdata/ test_*.py *_test.py tests.py *_test.go *.test.* *.spec.*
    test.js test.mjs test.cjs test.ts test-*.js *-test.js *_test.js *_spec.rb *_test.rb spec_helper.rb *.bats
    *_test.dart *_test.zig *_test.clj *_test.cljs *_test.cljc *_test.exs *Spec.hs *Spec.groovy *Test.groovy
"""
# Spelled as no person would, so that a pattern of their own in `gate.tests` is not taken for one of these.
_FIXTURE_FOLDERS = "fixtures __fixtures__ test[-_]fixtures testFixtures test[-_]data __*snapshots__ *-snapshots"
_OUTPUT_FOLDERS = "fixture snapshot snapshots golden goldens golden[-_]* baselines approvals cassettes"
_OUTPUT_FILES = """
    *.snap *.snapshot *.ambr *.golden *.golden.* *[-_]golden.* golden[-_.]* *.gold *.approved.* *.verified.* *.baseline
    expected expected[-_.]* *[-_.]expected *[-_.]expected[-_.]* *.stdout *.stderr
"""
_RUNNERS = """
    conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml noxfile.py tox.toml .coveragerc
    sitecustomize* usercustomize* *.pth *.pyc entry_points.txt /.venv/ node_modules/
    ruff.toml .ruff.toml mypy.ini .mypy.ini .flake8 .pylintrc
    jest.config.* jest.setup.* vitest.config.* vitest.setup.* vitest.workspace.* .mocharc* karma.conf.* ava.config.*
    playwright.config.* cypress.config.* .taprc .nycrc* .c8rc* .npmrc .yarnrc* eslint.config.* .eslintrc* .eslintignore
    .golangci.* **/.cargo/config* nextest.toml .rspec phpunit.xml*
    biome.json biome.jsonc .biome.json* .oxlintrc* oxlint.config.* .prettierrc* prettier.config.* .prettierignore
    .stylelintrc* stylelint.config.* .stylelintignore tslint.json .jshintrc .markdownlint* .yamllint* .shellcheckrc
    pyrightconfig.json ty.toml pyrefly.toml pylintrc .isort.cfg .bandit clippy.toml .clippy.toml rustfmt.toml
    .rustfmt.toml staticcheck.conf .rubocop*.yml .standard.yml phpstan*.neon* psalm.xml* phpcs.xml* .clang-tidy
    .clang-format .swiftlint.yml detekt.yml checkstyle.xml analysis_options.yaml dart_test.yaml .hlint.yaml .lintr
    .credo.exs
"""

DEFAULT_PROTECTED = tuple(_PROTECTED.split())
RUNNER_FILES = tuple(_RUNNERS.split())
"""Not tests, but files that a test runner, a linter or their interpreter obeys without being told to."""
FIXTURES = tuple(f"**/{folder}/**" for folder in _FIXTURE_FOLDERS.split())
"""What tests read. An entry may add to these, and cannot change the base's."""
EXPECTED_OUTPUTS = (
    *(f"**/{folder}/**" for folder in _OUTPUT_FOLDERS.split()),
    *(f"**/{name}" for name in _OUTPUT_FILES.split()),
)
"""As `FIXTURES`, but a product may use these names too, so they do not cover source code."""
DEFAULT_TESTS = (*_LAYOUTS.split(), *RUNNER_FILES, *FIXTURES, *EXPECTED_OUTPUTS)


def refusal(refused: Iterable[str], listed: Iterable[str], table: str) -> str:
    """That these servers were refused, with the line that allows them beside those that a table lists already."""
    names = sorted(refused)
    line = json.dumps(list(dict.fromkeys([*listed, *names])))
    return f"Fusion refused a connection to {', '.join(names)}. To allow that, write `hosts = {line}` under [{table}]"


class Check(Struct, frozen=True):
    run: str
    junit: str | None = None
    timeout: Seconds = 900
    network: Network = "loopback"
    exclusive: bool = False
    stage: Literal["all", "qa"] = "all"
    vars: dict[Variable, str] = {}
    retries: Annotated[int, Meta(ge=0, le=10)] = 1  # runs, alone and in a fresh checkout, after a new failure
    env: list[Variable] = []  # the gate's own variables to pass on; their values are redacted everywhere


class Service(Struct, frozen=True):
    """A program that runs beside each check and agent, such as a database."""

    run: str
    ready: str | None = None  # a command that succeeds once it can be used
    timeout: Seconds = 60  # to become ready
    port: Variable | None = None  # the variable that gets a free port. Without one, jobs on one loopback take turns
    vars: dict[Variable, str] = {}  # for it and for what it runs beside; `$NAME` is a service's port


class GateSettings(Struct, frozen=True):
    setup: str | None = None
    setup_timeout: Seconds = 1800
    env: list[Variable] = []
    read: list[str] = []
    tests: list[str] = []
    protected: list[str] = []
    discard: list[str] = []
    cross: str | None = None
    cross_timeout: Seconds = 300  # for all the runs of one candidate's tests
    memory_mb: Count = 8192
    processes: Count = 2048
    checks: dict[str, str | Check] = {}
    pool: Token = "default"
    known_failures: list[str] = []  # JUnit cases that are excused outright, as shell patterns, or checks by name
    dir: Folder = ""  # where setup, checks and agents start; `junit` and cross-examined files are named from there
    include: list[str] | None = None  # ignored files of the clone to lay in checkouts; None: those in .worktreeinclude
    home: list[str] = []  # files of the person's home, in HOME during setup alone
    setup_inputs: list[str] = []  # an entry that leaves these alone starts from a copy of the base's setup
    history: Annotated[int, Meta(ge=0, le=1_000_000)] = 0  # commits before the base that a checkout holds
    services: dict[Token, Service] = {}
    hosts: list[HostPattern] = []  # that `setup` and agents may reach, besides those that the base's `setup` did
    network: Reach = "closed"  # of `setup`
    disk_mb: Count = 20_000  # what one agent, `setup` or check may write

    def named_checks(self) -> dict[str, Check]:
        return {name: Check(run=check) if isinstance(check, str) else check for name, check in self.checks.items()}

    def check_env(self) -> list[str]:
        return list(dict.fromkeys(name for check in self.named_checks().values() for name in check.env))

    def home_paths(self) -> list[str]:
        return [posixpath.normpath(path.removeprefix("~/")) for path in self.home]

    def most_retries(self) -> int:
        """How often `setup` may run again: as often as any check."""
        return max((check.retries for check in self.named_checks().values()), default=1)

    def with_defaults(self) -> "GateSettings":
        """Every default spelled out, so that a later release cannot change what a contract means."""
        return replace(
            self,
            tests=list(dict.fromkeys([*DEFAULT_TESTS, *self.tests])),
            protected=list(dict.fromkeys([*DEFAULT_PROTECTED, *self.protected])),
            checks=dict(self.named_checks()),
            dir="/".join(part for part in self.dir.split("/") if part not in ("", ".")),
        )
