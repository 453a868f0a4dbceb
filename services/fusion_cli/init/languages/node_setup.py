"""How a Node project or workspace is installed and built."""

import re
import shlex

import yaml

from fusion_cli.init.survey import Survey, strings, table
from fusion_contracts.settings.gate import Check

_LOCKS = {"pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_INPUTS = """
    package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs yarn.lock .yarn/
    .yarnrc* bun.lock* bunfig.toml .npmrc .nvmrc .node-version patches/
""".split()  # noqa: SIM905
_ON_INSTALL = ("preinstall", "install", "postinstall", "prepublish", "preprepare", "prepare", "postprepare")
_HARMLESS = re.compile(
    r"\s*((npx|pnpm|yarn) (-y )?)?(husky|simple-git-hooks|lefthook|only-allow|patch-package|is-ci|true|git config|$)"
)
_QUIET = "--no-audit --no-fund"


def workspace_of(survey: Survey) -> Survey:
    """The workspace that lists this package, or the package itself."""
    return next((above for above in survey.upwards() if above.lists(survey, _globs(above))), survey)


def members(root: Survey) -> list[Survey]:
    """A workspace's packages, its own first."""
    globs = _globs(root)
    folders = (root.from_top(f"{path}/..") for path in root.matching("/*/**/package.json") if globs)
    return [root, *(member for member in map(root.at, folders) if root.lists(member, globs))]


def command(root: Survey, tools: list[str]) -> str:
    """The installation. These tools, and a package manager that this machine lacks, go under ~/.local."""
    manager, version = _manager(root)
    if manager != "npm" and not root.installed(manager):
        tools = [f"{'@yarnpkg/cli-dist' if _is_berry(root) else manager}@{version}", *tools]
    locked = {"package-lock.json", "npm-shrinkwrap.json"} & root.paths
    install = {
        "npm": f"npm ci {_QUIET}" if locked else f"npm install {_QUIET} --no-package-lock",
        "pnpm": "pnpm install " + ("--frozen-lockfile" if "pnpm-lock.yaml" in root.paths else "--no-frozen-lockfile"),
        "yarn": "yarn install " + ("--immutable" if _is_berry(root) else "--frozen-lockfile"),
        "bun": "bun install --frozen-lockfile",
    }[manager]
    return f"npm install -g --prefix ~/.local {_QUIET} {shlex.join(tools)} && {install}" if tools else install


def launcher(root: Survey) -> str:
    """What goes before a package's program. Yarn's Plug'n'Play makes no node_modules/.bin."""
    linked = re.search(r"^nodeLinker: *['\"]?(node-modules|pnpm)", root.text(".yarnrc.yml"), re.MULTILINE)
    return "yarn exec " if _is_berry(root) and not linked else ""


def inputs(root: Survey, packages: list[Survey]) -> list[str]:
    """Patterns for the files that the installation depends on. A script that it runs may read any in its package."""
    found = list(_INPUTS)
    settings = root.text(".npmrc") + root.text("pnpm-workspace.yaml")
    for package in packages:
        data = package.data("package.json")
        if "binding.gyp" in package.paths or _builds_on_install(package):
            found.append(package.pattern())
        copied = (text for text in strings(data) if text.startswith("file:"))
        found += [package.pattern(text.removeprefix("file:")) for text in copied]
        if "injected" in package.text("package.json") or re.search("inject-?[wW]orkspace", settings):
            found.append(root.pattern())
    return [pattern for pattern in found if not pattern.startswith("/..")]


def build(root: Survey, packages: list[Survey]) -> Check | None:
    """The build, if a package's entry point is a file that only the build makes."""
    if _builds_on_install(root) or not any(map(_needs_build, packages)):
        return None
    manager = _manager(root)[0]
    if "build" in table(root.data("package.json"), "scripts"):
        return Check(f"{manager} run build")
    every = {
        "npm": "npm run build --workspaces --if-present",
        "pnpm": "pnpm -r run build",
        "yarn": "yarn workspaces foreach -At run build" if _is_berry(root) else "npm run build -ws --if-present",
        "bun": "bun run --filter '*' build",
    }
    return Check(every[manager])


def _needs_build(package: Survey) -> bool:
    data = package.data("package.json")
    entries = [path.removeprefix("./") for path in strings([data.get("main"), data.get("exports")]) if "*" not in path]
    absent = [entry for entry in entries if not any(path.startswith(entry) for path in package.paths)]
    return bool(absent) and "build" in table(data, "scripts")


def _builds_on_install(package: Survey) -> bool:
    scripts = table(package.data("package.json"), "scripts")
    lines = strings([scripts.get(name) for name in _ON_INSTALL])
    return not all(_HARMLESS.match(step) for line in lines for step in re.split(r"&&|\|\||;", line))


def _manager(root: Survey) -> tuple[str, str]:
    """The package manager, and the version to fetch if this machine lacks it."""
    named = re.match(r"(npm|pnpm|yarn|bun)@([\w.-]+)", str(root.data("package.json").get("packageManager")))
    if named:
        return named[1], named[2]
    manager = next((tool for lock, tool in _LOCKS.items() if lock in root.paths), "npm")
    if manager == "pnpm":
        lock = re.match(r"lockfileVersion: *'?(\d)", root.text("pnpm-lock.yaml"))
        return manager, {"5": "7", "6": "8"}.get(lock[1] if lock else "", "10")
    return manager, "4" if "__metadata:" in root.text("yarn.lock") else "1"


def _is_berry(root: Survey) -> bool:
    manager, version = _manager(root)
    return manager == "yarn" and version.partition(".")[0] != "1"


def _globs(survey: Survey) -> list[str]:
    try:
        listed = table(yaml.safe_load(survey.text("pnpm-workspace.yaml"))).get("packages")
    except yaml.YAMLError:
        listed = None
    workspaces = survey.data("package.json").get("workspaces")
    return strings(listed or table(workspaces).get("packages") or workspaces)
