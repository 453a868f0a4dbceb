"""Sizes past which Fusion refuses, quickly and by name. Each is far above real use."""

MIB = 1 << 20

TASK_BYTES = 1 * MIB
CRITERIA = 100
FEEDBACK_CHARS = 50_000  # a request for changes
SHORT_CHARS = 1_000  # a path or a name in a request
UNLOCKED = 1_000  # paths that one follow-up unlocks
CANDIDATES = 256
JUDGES = 25
ENTRY_BYTES = 256 * MIB  # the files that an entry adds or changes, together
ENTRY_FILES = 10_000
PATCH_BYTES = 64 * MIB
HIDDEN_BYTES = 256 * MIB
PRIVATE_BYTES = 64 * MIB  # `gate.include` and `gate.home`, together
PRIVATE_FILES = 500
VERDICT_BYTES = 2 * MIB
GRAFTS = 20  # the most-cited are kept
CITATIONS = 60  # of each kind, from one verdict
QUOTE_CHARS = 2_000  # a judge's or an agent's sentence, where the log quotes it

# Of one inquiry. What is past a limit is answered with that, and is no error.
READS = 12
READ_LINES = 400
READ_FILE_BYTES = 4 * MIB
SEARCHES = 12
MATCHES = 40  # of one search
PROBES = 4
PROBE_BYTES = 16_000  # its line and its files, together
PROBE_OUTPUT_CHARS = 4_000
PROBE_KEPT_CHARS = 128_000  # by the gate, so that the lead can find where outputs differ
ANSWER_BYTES = 100_000
CITED_PROBES = 8  # that are run again on the finals; the most-cited are kept
SILENCE = 300  # seconds without a request after which an agent is reported
