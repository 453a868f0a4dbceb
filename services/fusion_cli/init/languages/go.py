"""How a Go module is installed and checked."""

import re

from fusion_cli.init.survey import Recipe, Survey
from fusion_contracts.settings.gate import Check

MANIFESTS = ("go.mod",)

_REPORT = "junit-go.xml"


def recipes(survey: Survey) -> list[Recipe]:
    """One for each module with tests, since `./...` stops at a module's edge even under a go.work."""
    modules = survey.holding(*MANIFESTS)
    return [_recipe(one) for one in modules if one.folder == survey.folder or one.matching("*_test.go")]


def _recipe(survey: Survey) -> Recipe:
    check, notes, linters = Check("go test ./..."), [], {}
    own = re.search(r"^(tool)?\s+gotest\.tools/gotestsum$", survey.text("go.mod"), re.MULTILINE)
    if own or survey.installed("gotestsum"):
        check = Check(f"{'go tool ' if own else ''}gotestsum --junitfile {_REPORT} ./...", junit=_REPORT)
    else:
        notes.append("For JUnit from Go's tests, install gotestsum and run `fusion init --force`.")
    if any(folder.matching("/.golangci.*") for folder in survey.upwards()):
        if survey.installed("golangci-lint"):
            linters["golangci-lint"] = Check("golangci-lint run")
        else:
            notes.append("golangci-lint is configured but not installed, so it is in no check.")
    return Recipe(
        "go",
        "go mod download",
        check,
        'go test $(for file in {files}; do dirname "./$file"; done | sort -u)',
        env=["GOPROXY", "GOPRIVATE", "GOSUMDB", "GOFLAGS"],
        folder=survey.folder,
        root=survey.folder,
        sources="*.go",
        linters=linters,
        inputs=["go.mod", "go.sum", "go.work", "go.work.sum"],
        notes=notes,
    )
