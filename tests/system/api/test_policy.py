import pytest

from fusion_cli.local.variables import variables_for
from fusion_contracts.api.requests import RunRequest
from fusion_contracts.artifacts.contract import Task
from fusion_contracts.artifacts.trees import Base, Private
from fusion_contracts.errors import Forbidden
from fusion_contracts.settings.config import Budget, Config
from fusion_contracts.settings.gate import Check, GateSettings, Service
from fusion_contracts.settings.server import Ceiling, ServerSettings
from fusion_lead.admission.ceilings import admit, config_for
from fusion_runtime.cluster.permissions import SERVICES

OPERATOR = Config(
    gate=GateSettings(env=["OWN_INDEX"], read=["/opt/own"]),
    budget=Budget(usd=5, minutes=60),
    server=ServerSettings(
        gate_env=["UV_INDEX"], gate_read=["/opt/tools/", "~/.m2"], ceilings={"payments": Ceiling(usd=20, tokens=1000)}
    ),
)


def admitted(config=OPERATOR, private=None, **fields):
    base = Base("0" * 40, "0" * 40, "sha256:" + "0" * 64, private=private)
    return admit(RunRequest(Task("T", "T", ["C"]), base, **fields), config)


@pytest.mark.parametrize(
    ("project", "asked", "given"),
    [
        ("payments", Budget(), Budget(20, 1000, 60)),
        ("payments", Budget(500, 5000, 600), Budget(20, 1000, 60)),
        ("payments", Budget(3, 10, 1), Budget(3, 10, 1)),
        ("search", Budget(usd=500), Budget(5, None, 60)),
    ],
)
def test_a_ceiling_caps_or_fills_in_the_budget(project, asked, given):
    assert admitted(project=project, budget=asked).budget == given


def test_without_a_ceiling_the_budget_is_as_asked():
    assert admitted(Config(), budget=Budget(usd=500)).budget == Budget(usd=500)


def test_only_allowed_variables_reach_setup():
    assert admitted(gate=GateSettings(env=["UV_INDEX", "OWN_INDEX"])).gate.env == ["UV_INDEX", "OWN_INDEX"]
    with pytest.raises(Forbidden, match=r"gate\.env asks for 'OTHER_KEY'.*server\.gate_env"):
        admitted(gate=GateSettings(env=["UV_INDEX", "OTHER_KEY"]))


def test_the_gate_gets_the_path_that_was_checked():
    asked = ["/opt/tools", "/opt/tools/link/../jdk/", "/opt//own/./x", "~/.m2/repository"]
    assert admitted(gate=GateSettings(read=asked)).gate.read == ["/opt/tools", "/opt/tools/jdk", "/opt/own/x", asked[3]]


@pytest.mark.parametrize(
    "path",
    [
        "/",
        "/opt",
        "/opt/tools/..",
        "/opt/tools/../x",
        "/opt/tools-2",
        "opt/tools",
        "",
        "~",
        "~/.m2/../x",
        "/opt/tools/\0",
    ],
)
def test_a_path_outside_the_allowed_ones_is_refused(path):
    with pytest.raises(Forbidden, match=r"server\.gate_read"):
        admitted(gate=GateSettings(read=[path]))


DB = {"db": Service("postgres")}
ASKED = {
    "gate_check_env": ({"gate": GateSettings(checks={"unit": Check("true", env=["DB_URL"])})}, "DB_URL"),
    "gate_services": ({"gate": GateSettings(services=DB)}, "db"),
    "gate_include": ({"private": Private("", included=("web/.env.test",))}, ".env*"),
    "gate_home": ({"private": Private("", home=(".config/pip/pip.conf",))}, ".config/pip"),
}


@pytest.mark.parametrize("setting", ASKED)
def test_what_a_checkout_has_is_refused_until_the_operator_allows_it(setting):
    asked, allowed = ASKED[setting]
    with pytest.raises(Forbidden, match=rf"server\.{setting}\."):
        admitted(Config(server=ServerSettings(**{setting: ["other"]})), **asked)
    assert admitted(Config(server=ServerSettings(**{setting: [allowed]})), **asked)


def test_the_operators_own_service_is_allowed_only_as_it_is():
    config = Config(gate=GateSettings(services=DB))
    assert admitted(config, gate=GateSettings(services=DB)).gate.services == DB
    with pytest.raises(Forbidden, match=r"gate\.services"):
        admitted(config, gate=GateSettings(services={"db": Service("something else")}))


def test_a_checks_variable_reaches_neither_setup_nor_any_service_but_the_gate():
    own = GateSettings(checks={"unit": Check("true", env=["OWN"])})
    config = Config(gate=own, server=ServerSettings(gate_check_env=["LENT"]))
    environ = {"OWN": "1", "LENT": "2"}
    assert {name: got for name in SERVICES if (got := variables_for(name, config, environ))} == {"gate": environ}
    with pytest.raises(Forbidden, match=r"server\.gate_env"):
        admitted(config, gate=GateSettings(env=["LENT"]))


LIMITED = Config(
    server=ServerSettings(
        gate_services=["db"], ceilings={"*": Ceiling(memory_mb=2048, timeout=600), "big": Ceiling(memory_mb=16000)}
    )
)


@pytest.mark.parametrize(
    ("config", "gate", "refusal"),
    [
        (LIMITED, GateSettings(memory_mb=4096), r'gate.memory_mb is 4096.* 2048.*ceilings."\*".memory_mb'),
        (LIMITED, GateSettings(setup_timeout=601), r'gate.setup_timeout is 601.* 600.*ceilings."\*".timeout'),
        (LIMITED, GateSettings(cross_timeout=601), "gate.cross_timeout is 601"),
        (LIMITED, GateSettings(checks={"unit": Check("true", timeout=601)}), "gate.checks.unit.timeout is 601"),
        (LIMITED, GateSettings(services={"db": Service("true", timeout=601)}), "gate.services.db.timeout is 601"),
        (Config(), GateSettings(memory_mb=1_000_000), "is 1000000.*ceilings.default.memory_mb"),
        (Config(), GateSettings(processes=1_000_000), "ceilings.default.processes"),
        (Config(), GateSettings(setup_timeout=7 * 86400), "ceilings.default.timeout"),
    ],
)
def test_a_limit_over_the_projects_ceiling_is_refused_by_name(config, gate, refusal):
    with pytest.raises(Forbidden, match=refusal):
        admitted(config, gate=gate)


def test_a_default_is_lowered_to_the_ceiling_and_a_projects_own_ceiling_comes_first():
    gate = admitted(LIMITED, gate=GateSettings(checks={"unit": "true"})).gate
    assert (gate.memory_mb, gate.setup_timeout, gate.cross_timeout) == (2048, 600, 300)
    assert gate.checks == {"unit": Check("true", timeout=600)}
    gate = frozen(LIMITED, GateSettings(memory_mb=16000), "big")
    assert (gate.memory_mb, gate.setup_timeout) == (16000, 600)
    assert config_for("small", LIMITED).gate.memory_mb == 2048


@pytest.mark.parametrize("host", ["example.com", "evilexample.com", "a.example.com:22", "*.com", "*.own.test"])
def test_only_allowed_hosts_may_be_named(host):
    config = Config(gate=GateSettings(hosts=["own.test"]), server=ServerSettings(gate_hosts=["*.example.com"]))
    allowed = ["A.example.com", "*.eu.example.com", "own.test"]
    assert admitted(config, gate=GateSettings(hosts=allowed)).gate.hosts == allowed
    with pytest.raises(Forbidden, match=r"gate\.hosts asks for .*server\.gate_hosts"):
        admitted(config, gate=GateSettings(hosts=[host]))


@pytest.mark.parametrize(
    "gate", [GateSettings(network="host"), GateSettings(checks={"unit": Check("true", network="host")})]
)
def test_the_whole_network_takes_the_operators_word(gate):
    with pytest.raises(Forbidden, match=r'server\.gate_network = "host"'):
        admitted(gate=gate)
    for config in (Config(server=ServerSettings(gate_network="host")), Config(gate=gate)):
        assert admitted(config, gate=gate).gate == gate


def frozen(config, gate, project="default"):
    """The gate that the run gets."""
    return config_for(project, config).gate_for(admitted(config, gate=gate, project=project).gate)


def test_a_gate_with_no_checks_adds_to_the_operators_lists_and_keeps_its_limits():
    own = GateSettings(checks={"unit": "true"}, protected=["ci/"], hosts=["own.test"], services=DB, memory_mb=1024)
    server = ServerSettings(gate_hosts=["more.test"], gate_services=["*"], ceilings={"*": Ceiling(memory_mb=2048)})
    asked = GateSettings(protected=["mine"], hosts=["more.test", "own.test"], services={"cache": Service("true")})
    gate = frozen(Config(gate=own, server=server), asked)
    assert (gate.protected, gate.hosts) == (["ci/", "mine"], ["own.test", "more.test"])
    assert (list(gate.services), gate.memory_mb) == (["db", "cache"], 1024)


def test_a_contract_claims_no_history_that_only_the_operator_asked_for():
    config = config_for("payments", Config(gate=GateSettings(history=9)))
    assert [config.gate_for(GateSettings(history=asked)).history for asked in (0, 2)] == [0, 2]


def test_disk_has_a_ceiling():
    config = Config(server=ServerSettings(ceilings={"*": Ceiling(disk_mb=500)}))
    assert frozen(config, GateSettings(setup="true")).disk_mb == 500
    with pytest.raises(Forbidden, match=r'gate.disk_mb is 501.*ceilings."\*".disk_mb'):
        admitted(config, gate=GateSettings(disk_mb=501))
