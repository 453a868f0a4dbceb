"""Words so common in code that, as the name of a profile, a patch or a branch, they point at no one."""

_WORDS = """
    abs add after agent all alt and answer any api app append arg args array assert async attempt author auto await
    back bad bar base baseline basic baz before best better big bool bot both branch break broken bug bugfix build
    bytes cache call candidate case catch change changes char cheap check chore class clean cleanup cli client close
    code coder command commit common complete config const context continue control copy core correct count crash
    current custom data debug decimal def default del demo dev develop dict diff direct doc docs done double draft
    dummy early edge edit else empty end entry enum env error example except exit export extends extra fail failed
    failing fake false fast feat feature file filter final finally find first five fix fixed fixes flash float foo for
    format four from full func function get git good guard half hard head heads hello help helper hidden high hotfix
    idle impl import index init inner input int integrator issue item job join json judge just key keys lambda large
    last late latest lazy left len let lib line lint list load local lock log long loop low main make manual map
    master match math max medium merge merger message method min mine mini minimal mock mode model module more name
    new next nil node none noop normal not nothing null number object off old one only open option origin other out
    output parse parser part partial pass patch path plain plus print private pro proposal public python quick quiet
    raise random range raw read real ref refactor refs release remote remotes remove repair repo report request result
    retry return review right round run runner safe same sample script second self server set shell short simple size
    sleep slow small smart solution solver sort source split src stable staging start state static step str strict
    string strong struct stub sum super switch system task temp test tests text the third this three throw time tiny
    tmp tool top topic total true try tuple two type unit update upstream use user util utils valid value var version
    void weak when while wip with work worker worse write writer wrong yes yield zero zip
"""
PLAIN_WORDS = frozenset(_WORDS.split())
