"""How a Cargo package or workspace is installed and checked."""

import posixpath

from fusion_cli.init.survey import Recipe, Survey, strings, table
from fusion_contracts.settings.gate import Check

MANIFESTS = ("Cargo.toml",)

# nextest takes the report's name only from a file of settings.
_NEXTEST = """printf '[profile.default.junit]\\npath = "junit.xml"\\n' > ~/nextest.toml"""


def recipes(survey: Survey) -> list[Recipe]:
    """One for each workspace, and for each package that none here covers."""
    crates = survey.holding(*MANIFESTS)
    here = {crate.folder for crate in crates}
    roots = [(crate, _workspace_of(crate)) for crate in crates]
    return [_recipe(crate, root) for crate, root in roots if root is crate or root.folder not in here]


def _workspace_of(crate: Survey) -> Survey:
    for above in crate.upwards():
        if "workspace" in (manifest := above.data("Cargo.toml")):
            excluded = strings(table(manifest, "workspace").get("exclude"))
            return crate if above.lists(crate, [f"{glob}/**" for glob in excluded]) else above
    return crate


def _recipe(survey: Survey, root: Survey) -> Recipe:
    scope = "--offline --workspace" if root is survey else "--offline"
    setup, check, others, notes = "cargo fetch", Check(f"cargo test {scope}"), {}, []
    if survey.installed("cargo-nextest"):
        setup += f" && {_NEXTEST}"
        report = posixpath.relpath(root.from_top("target/nextest/default/junit.xml"), survey.folder or ".")
        options = '--no-fail-fast --tool-config-file "fusion:$HOME/nextest.toml"'
        check = Check(f"cargo nextest run {scope} {options}", report)
        if survey.matching("**/src/lib.rs") or "lib" in survey.data("Cargo.toml"):
            others["doctests"] = Check(f"cargo test {scope} --doc")
    else:
        notes.append("For JUnit from Rust's tests, install cargo-nextest and run `fusion init --force`.")
    if root.matching("/clippy.toml", "/.clippy.toml") or "lints.clippy" in root.text("Cargo.toml"):
        others["clippy"] = Check(f"cargo clippy {scope} --all-targets")
    if root.matching("/rustfmt.toml", "/.rustfmt.toml"):
        others["rustfmt"] = Check("cargo fmt --check --all" if root is survey else "cargo fmt --check")
    return Recipe(
        "rust",
        setup,
        check,
        f'for file in {{files}}; do cargo test {scope} --test "$(basename "$file" .rs)" || exit; done',
        folder=survey.folder,
        root=root.folder,
        sources="*.rs",
        linters=others,
        inputs=["Cargo.toml", "Cargo.lock", "rust-toolchain*", "**/.cargo/config*"],
        notes=notes,
    )
