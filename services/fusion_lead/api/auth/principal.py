"""Who is calling, and what that allows."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from fusion_contracts.errors import Forbidden
from fusion_contracts.names import Via
from fusion_contracts.settings.server import EVERY_PROJECT, ApiRole


class Principal(Struct, frozen=True):
    name: str
    roles: Collection[ApiRole]
    projects: list[str] | None  # None is every project
    where: Mapping[ApiRole, Collection[str]] | None = None  # each role's projects; None if they all have the same
    via: Via = "token"

    @classmethod
    def granted(cls, name: str, grants: Iterable[tuple[Collection[ApiRole], Collection[str]]]) -> "Principal":
        """A caller with some roles in some projects, and other roles in others."""
        where: dict[ApiRole, set[str]] = {}
        every: set[str] = set()
        for roles, projects in grants:
            every.update(projects)
            for role in roles:
                where.setdefault(role, set()).update(projects)
        same = all(projects == every for projects in where.values())
        return cls(name, frozenset(where), None if EVERY_PROJECT in every else sorted(every), None if same else where)

    def may(self, role: ApiRole, project: str | None = None) -> bool:
        """Whether the caller has the role in that project, or in any. Whoever may approve may also ship."""
        if role == "ship" and self.may("approve", project):
            return True
        if self.where is None or project is None:
            return role in self.roles
        return any(each in self.where.get(role, ()) for each in (project, EVERY_PROJECT))

    def require(self, role: ApiRole, project: str | None = None) -> None:
        if not self.may(role, project):
            lacks = "`approve`, or `ship` for a commit that is approved already" if role == "ship" else f"`{role}`"
            there = f" in the project `{project}`" if self.may(role) else ""
            raise Forbidden(f"{self.name} lacks the role {lacks}{there}. Ask the operator for a token that has it.")

    def holding(self, *roles: ApiRole) -> "Principal":
        """The caller, in only those projects where it has all these roles."""
        for role in roles:
            self.require(role)
        if self.where is None:
            return self
        named = {project for projects in self.where.values() for project in projects}
        held = sorted(project for project in named if all(self.may(role, project) for role in roles))
        return replace(self, projects=None if EVERY_PROJECT in held else held)

    def uploading(self, bucket: str = "trees") -> "Principal":
        """The caller as it uploads. One that only ships may send trees, since landing takes a new base."""
        lands = bucket == "trees" and self.may("ship") and not self.may("submit")
        return self.holding("ship" if lands else "submit")

    def upload_scope(self) -> str:
        """What callers who share their uploads have in common: the projects where they submit, or else land."""
        projects = self.uploading().projects
        scope = EVERY_PROJECT if projects is None else " ".join(sorted(projects))
        named = {project for each in (self.where or {}).values() for project in each}
        only_lands = [project for project in named if self.may("ship", project) and not self.may("submit", project)]
        # A submitter can fetch the base that it names, so it must not reach one of a project where it only lands.
        return f"{scope}, by {self.name}" if only_lands and self.may("submit") else scope

    def sees(self, project: str) -> bool:
        return self.projects is None or project in self.projects

    def among(self, projects: Sequence[str]) -> list[str] | None:
        """The projects asked for, or all of the caller's when none is."""
        for project in projects:
            if not self.sees(project):
                own = ", ".join(self.projects or ["none"])
                raise Forbidden(f"{self.name} has no part in the project `{project}`. Name one of its own: {own}.")
        return list(projects) or self.projects

    def submits_to(self, project: str) -> str:
        """A run's project. A sole one may go unnamed."""
        if project == "default" and self.projects is not None and len(self.projects) == 1:
            return self.projects[0]
        self.among([project])
        return project
