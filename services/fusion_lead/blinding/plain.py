"""Words so common in code that, as the name of a profile, a patch or a branch, they point at no one."""

_WORDS = """
    add after agent all alpha alt and answer any api app arg args array assert async attempt author auto await
    back bad bar base baseline basic baz before best beta better big bool bot both branch break broken bug bugfix build
    cache call candidate careful case change changes cheap check chore class clean cleanup cli client close code coder
    command commit common complete config const context continue control copy core correct count crash current custom
    data debug def default del delta demo dev develop dict diff direct doc docs done draft dummy early edge edit else
    empty end entry env error example except exit extra fail failed failing fake false fast feat feature file final
    first five fix fixed fixer fixes flash float foo for format four from full func function gamma get git good guard
    half hard head heads hello help helper hidden high honest hotfix idle impl import index init inner input int
    integrator issue item job json judge just key large last late latest lazy left len let lib line lint list load
    local lock log long loop loser low main make manual map master max medium merge merger message method min mine
    mini minimal mock mode model module more name new next nil node none noop normal not nothing null number object
    off old one only open option origin other out output parse parser part partial pass patch path plain plus print
    pro proposal python quick quiet random range raw read real ref refactor refs release remote remotes remove repair
    repo report request result retry return review right run runner safe same sample script second self server set
    shell short simple size sleep slow small smart solution solver sort source src stable staging start state step
    str strict string strong stub sum super system task temp test tester tests text the third this three time tiny
    tmp tool top topic total true try two type unit update upstream use user util utils valid value var version
    weak winner wip with work worker worse write writer wrong yes zero
"""
PLAIN_WORDS = frozenset(_WORDS.split())
