"""The names that could give an author away, and how much each of them tells."""

import re
from functools import cached_property
from typing import Literal, get_args

from msgspec import Struct

from fusion_contracts.log.events import Ancestor, RunSpec

Reach = Literal["anywhere", "word", "spelling", "prose", "attribution"]
"""Where a name is stripped, widest first.

anywhere     even in the middle of a word: `myclaudefix`
word         as a word, or a part of an identifier: `aider_fix`, but not `raider`
spelling     only as written, hyphens and all: the branch `fix-refunds`, but not the function `fix_refunds`
prose        only capitalised, in a comment or a document: `# Cursor did this`, but not `conn.cursor()`
attribution  only where someone is credited: `written by good`
"""

_VENDORS = {
    "anthropic": "anthropic claude sonnet opus haiku",
    "openai": "openai chatgpt gpt codex o1 o3 o4",
    "google": "google gemini gemma deepmind bard jules antigravity",
    "meta": "meta llama codellama",
    "mistral": "mistral mixtral codestral devstral",
    "deepseek": "deepseek",
    "alibaba": "alibaba qwen",
    "xai": "xai grok",
    "moonshot": "moonshot kimi",
    "zhipu": "zhipu glm",
    "minimax": "minimax",
    "cohere": "cohere",
    "amazon": "amazon kiro codewhisperer",
    "microsoft": "microsoft copilot",
}
_AGENTS = (
    "aider opencode mini-swe-agent swe-agent openhands opendevin devin windsurf codeium cline roo-code kilo-code "
    "tabnine replit junie moatless agentless ollama openrouter cursor cursor-agent cursor-ai cursorrules anysphere "
    "meta-ai google-ai amazon-q amp ampcode goose droid augment augmentcode perplexity cognition"
)
_ANYWHERE = (
    "claude anthropic chatgpt openai deepseek gemini copilot deepmind qwen mistral mixtral codestral devstral zhipu "
    "codellama codewhisperer opendevin windsurf codeium tabnine moatless ollama openrouter anysphere"
)
_NO_ACCIDENT = 6  # letters; a shorter name may well be a piece of some other word
_EVERYDAY = "cursor meta google amazon microsoft alibaba minimax amp goose droid augment perplexity cognition bard"
_TOO_SHORT = "o1 o3 o4 glm"
_MODELS = "o1-mini o1-preview o1-pro o3-mini o3-pro o4-mini glm-4 glm-5"
# So common in code that, as the name of a profile, a patch or a branch, they point at no one.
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

INNOCENT = ("philanthropic", "misanthropic", "openair", "geminid")
"""Words that hold a name by chance."""


class Name(Struct, frozen=True, dict=True):
    spelling: str  # in lower case
    reach: Reach

    @cached_property
    def parts(self) -> list[str]:
        return parts_of(self.spelling)


def parts_of(name: str) -> list[str]:
    """A name's runs of letters and of digits: `gpt-4o` is gpt, 4, o."""
    return re.findall(r"[^\W\d_]+|\d+", name.lower())


def vendor_of(*words: str | None) -> str | None:
    """Whose model it is, from an agent's or a judge's kind and model. The last word that says anything decides."""
    for word in reversed([word for word in words if word]):
        # In `openai:qwen3` the prefix is only the wire format.
        for part in reversed(re.findall(r"\bo[134]\b|[a-z]+", word.lower())):
            for vendor, names in _VENDORS.items():
                if part in names.split():
                    return vendor
    return None


def authors_of(spec: RunSpec) -> list[Ancestor]:
    """Whoever may have made an entry, in this run or in one that it follows up."""
    authors = [Ancestor(given.author) for given in spec.given]
    authors += [Ancestor(profile, agent.model, tuple(agent.names)) for profile, agent in spec.agents.items()]
    return list(dict.fromkeys([*authors, *(spec.inheritance.ancestors if spec.inheritance else ())]))


def names_of(spec: RunSpec, task: str) -> list[Name]:
    """Every name to strip in this run. It is one list for all entries, so that what is left says nothing either."""
    told = set(parts_of(task))
    names = [Name(name, _built_in_reach(name)) for name in " ".join([*_VENDORS.values(), _AGENTS, _MODELS]).split()]
    chosen = []
    for author in authors_of(spec):
        chosen += [author.name, *_model_names(author.model)]
        families = [name for name in _model_names(author.model)[2:] if _chosen_reach(name, told) == "word"]
        names += (Name(name.lower().strip(), _declared_reach(name)) for name in (*author.names, *families))
    chosen += [name.rpartition("/")[2] for name in chosen]
    names += (Name(name.lower().strip(), _chosen_reach(name, told)) for name in chosen)
    by_width = sorted(names, key=lambda name: get_args(Reach).index(name.reach), reverse=True)
    widest = {name.spelling: name for name in by_width if name.parts}
    return sorted(widest.values(), key=lambda name: name.spelling)


def _built_in_reach(name: str) -> Reach:
    if name in _TOO_SHORT.split():
        return "attribution"
    return "anywhere" if name in _ANYWHERE.split() else "prose" if name in _EVERYDAY.split() else "word"


def _model_names(model: str | None) -> list[str]:
    """`gateway:lab/acme-coder:7b` is also known as `acme-coder` and as `acme`."""
    if not model:
        return []
    own = max(model.rpartition("/")[2].split(":"), key=len)
    return [model, own, *parts_of(own)[:1]]


def _declared_reach(name: str) -> Reach:
    """The reach of a word that the user says gives an agent away. Only a short or plain word gets less than all."""
    if name.isalpha() and len(name) >= _NO_ACCIDENT and name.lower() not in (*_EVERYDAY.split(), *PLAIN_WORDS):
        return "anywhere"
    return "word" if len(name.strip()) > 2 and any(map(str.isalpha, name)) else "attribution"


def _chosen_reach(name: str, told: set[str]) -> Reach:
    """The reach of a profile's or an author's name. Judges are not told these, so a plain `fix` is no hint."""
    parts = parts_of(name)
    if any(len(part) > 2 and part.isalpha() and part not in PLAIN_WORDS and part not in told for part in parts):
        return "word"
    if len(parts) > 1 and len(name) > 4 and any(map(str.isalpha, name)) and not name.isidentifier():
        return "spelling"
    return "attribution"
