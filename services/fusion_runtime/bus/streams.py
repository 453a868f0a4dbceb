"""Which JetStream stream and consumer stand behind each subject."""

from fusion_contracts import subjects
from fusion_contracts.names import ROLES, Role

RESULTS = "FUSION_RESULTS"  # a consumer for each role, named for it, which lead replicas share
RUNS = "FUSION_RUNS"
LOG_READ = f"$JS.API.STREAM.MSG.GET.{RUNS}"
MAX_PAYLOAD = 8 << 20  # what Fusion's own NATS settings allow; a run's first step holds all of its settings


def work_stream(role: Role) -> str:
    """It has a consumer for each pool, named for the pool."""
    return "FUSION_WORK_" + role.upper().replace("-", "_")


def queue_of(subject: str) -> tuple[str, str]:
    """The stream and the consumer."""
    name = subject.rpartition(".")[2]
    for role in ROLES:
        if subject == subjects.result(role):
            return RESULTS, role
        if subject == subjects.work(role, name):
            return work_stream(role), name
    raise ValueError(f"{subject} is not a queue")


def pull_subject(stream: str, consumer: str) -> str:
    return f"$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}"


def info_subject(stream: str, consumer: str) -> str:
    return f"$JS.API.CONSUMER.INFO.{stream}.{consumer}"


def changed(log: str) -> str:
    """Where the server says that a record has been stored in that log."""
    return "fusion.v1.changed." + log.removeprefix(subjects.run_log(""))
