"""Which JetStream stream and consumer stand behind each subject."""

from fusion_contracts.messages import subjects
from fusion_contracts.names import ROLES, Role

RESULTS = "FUSION_RESULTS"  # a consumer for each role, named for it, which lead replicas share
RUNS = "FUSION_RUNS"
LOG_READ = f"$JS.API.STREAM.MSG.GET.{RUNS}"
MAX_PAYLOAD = 8 << 20  # what Fusion's own NATS settings allow; a run's first step holds all of its settings

# JetStream's error codes.
NO_CONSUMER, NO_MESSAGE, NOT_IN_THIS_ACCOUNT, NO_STREAM = 10014, 10037, 10039, 10059
WRONG_POSITION = (10071, 10164)  # the second is from a cluster that is still storing the rival write


def work_stream(role: Role) -> str:
    """The stream of a role's jobs. It has a consumer for each pool, named for the pool."""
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


def imported(subject: str) -> str:
    """The name of a JetStream request in a worker's account, where the server itself answers the usual one with no."""
    return subject.replace("$JS.API", "fusion.v1.jetstream", 1)


def changed(log: str) -> str:
    """Where the server says that a record has been stored in that log."""
    return "fusion.v1.changed." + log.removeprefix(subjects.run_log(""))
