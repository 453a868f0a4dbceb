"""The tournament's rules: pure functions over a run's log, with no clock, randomness or I/O.

A run is a list of events. A *fact* is something that happened, such as a worker's result or a person's approval. A
*decision* is what the rules made of it. `tournament.step` takes one fact, and decides until nothing more follows.
`fold.apply` folds either kind into a `Run` and decides nothing, so reading an old log needs none of today's choices.

A run is a sequence of rounds, and each round is produce, gate, judge. Its *purpose* says who produces: candidates,
integrators, integrators again to repair, or nobody, at QA.

    between/     which round comes next, or how the run ends
    within/      which jobs a round issues now
    counting/    who is left when it closes

A job is *issued* into a queue and *started* when a worker takes it. Only a started job can have cost anything.

Three habits keep old runs true. A choice that a reader needs, such as a criterion, a cost line or a note, is written
into the event that makes it. What format 1 did not write down is supplied by `v1`, which never changes. And a change to
what is decided is a field of `policy.Policy` that only a new version sets, because `verify` counts every tally and
graft again.
"""
