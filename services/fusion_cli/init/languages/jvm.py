"""How a Maven or Gradle build is installed and checked.

Both fetch parts of their test runner only once a test runs. So `setup` runs the tests, whatever comes of them, and then
removes what it compiled. The checks can then run offline.
"""

import posixpath
import shlex

from fusion_cli.init.survey import Recipe, Survey
from fusion_contracts.settings.gate import Check

_GRADLE = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
MANIFESTS = ("pom.xml", *_GRADLE)

_SOURCES = "*.java|*.kt|*.scala"
_EACH_CLASS = 'for file in {{files}}; do class=$(basename "${{file%.*}}"); {} || exit; done'
_MAVEN_LINTERS = {"maven-checkstyle-plugin": "checkstyle:check", "spotless-maven-plugin": "spotless:check"}
_GRADLE_LINTERS = {"checkstyle": "checkstyleMain", "spotless": "spotlessCheck", "detekt": "detekt"}


def recipes(survey: Survey) -> list[Recipe]:
    """One for each outermost build, which covers its modules."""
    found: list[Recipe] = []
    for project in survey.holding(*MANIFESTS):
        if not any(not one.folder or project.folder.startswith(one.folder + "/") for one in found):
            found.append(_maven(project) if "pom.xml" in project.paths else _gradle(project))
    return found


def _maven(survey: Survey) -> Recipe:
    root = [above for above in survey.upwards() if above is survey or "<module>" in above.text("pom.xml")][-1]
    program = "./mvnw" if "mvnw" in root.paths else "mvn"
    module = posixpath.relpath(survey.folder or ".", root.folder or ".")
    scope = "" if root is survey else f" -pl {shlex.quote(module)} -am"
    offline = f"{program} -B -o{scope}"
    if root is not survey:
        offline = f"cd {posixpath.relpath('.', module)} && {offline}"
    goals = [goal for plugin, goal in _MAVEN_LINTERS.items() if plugin in root.text("pom.xml") + survey.text("pom.xml")]
    online = f"{program} -B -q{scope}"
    fetches = [f"{online} test -Dmaven.test.failure.ignore", *(f"{{ {online} {goal} || true; }}" for goal in goals)]
    test = f'({offline} test -Dtest="$class" -Dsurefire.failIfNoSpecifiedTests=false)'
    return Recipe(
        "maven",
        " && ".join([*fetches, f"{online} clean"]),
        Check(f"{offline} --fail-at-end test", "**/target/surefire-reports/TEST-*.xml"),
        _EACH_CLASS.format(test),
        folder=survey.folder,
        root=root.folder,
        sources=_SOURCES,
        linters={goal.partition(":")[0]: Check(f"{offline} {goal}") for goal in goals},
        inputs=["pom.xml", ".mvn/", "mvnw"],
    )


def _gradle(survey: Survey) -> Recipe:
    root = next((above for above in survey.upwards() if above.matching("/settings.gradle*")), survey)
    wrapper = posixpath.relpath(root.from_top("gradlew"), survey.folder or ".")
    gradle = f"{f'./{wrapper}' if 'gradlew' in root.paths else 'gradle'} --no-daemon --no-build-cache"
    scripts = "".join(map(survey.text, _GRADLE))
    tasks = {plugin: task for plugin, task in _GRADLE_LINTERS.items() if plugin in scripts}
    everything = " ".join(["test", *tasks.values()])
    # A filter that matches nothing fails a module, so the test runs in its own.
    test = f'{gradle} --offline -p "./${{file%%src/*}}" test --tests "$class"'
    return Recipe(
        "gradle",
        f"{gradle} testClasses && {{ {gradle} --continue {everything} || true; }} && {gradle} clean",
        Check(f"{gradle} --offline --continue test", "**/build/test-results/test/TEST-*.xml"),
        _EACH_CLASS.format(test),
        folder=survey.folder,
        root=survey.folder,
        sources=_SOURCES,
        linters={plugin: Check(f"{gradle} --offline {task}") for plugin, task in tasks.items()},
        inputs=["*.gradle", "*.gradle.kts", "gradle.*", "gradle/", "gradlew", "buildSrc/", "build-logic/"],
    )
