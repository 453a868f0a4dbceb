"""What an operator sets for a lead that others submit to: the `[server]` table."""

from msgspec import Struct

from fusion_contracts.names import Seconds


class ServerSettings(Struct, frozen=True):
    queue_timeout: Seconds = 3600  # how long a job may wait for a worker
