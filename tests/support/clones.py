"""A real clone, and the checkouts and entries that Fusion makes of it, with no tournament around them."""

import os
import subprocess
from itertools import count

from fusion_cli.repository.repository import Repository
from fusion_runtime.store.folder import FolderStore
from fusion_workspace.git.writing import WritingWorkspace

IDENTITY = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}


def sh(folder, script, **env):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=os.environ | env, capture_output=True)
    assert done.returncode == 0, (script, done.stderr)
    return done.stdout.decode(errors="surrogateescape").strip()


class Clone:
    def __init__(self, folder, monkeypatch):
        self.folder, self.repo, self.home = folder, folder / "repo", folder / "home"
        self.store, self._serial = FolderStore(folder / "store"), count()
        for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
            monkeypatch.delenv(name, raising=False)
        for name, value in (IDENTITY | {"HOME": str(self.home), "GIT_CONFIG_NOSYSTEM": "1"}).items():
            monkeypatch.setenv(name, value)
        sh(folder, "mkdir -p home/.config/git; git init -q -b main repo")

    def sh(self, script):
        return sh(self.repo, script)

    def pack(self, history=0):
        self.repository = Repository.open(self.repo)
        self.base, files = self.repository.pack_base(self.folder / "cache", history)
        for path in files.values():
            self.store.put_file("trees", path)
        return self

    def workspace(self):
        return WritingWorkspace(self.store, self.folder / "cache", self.base, self.folder / "scratch")

    def checkout(self, snapshot=None, workspace=None):
        dest = self.folder / f"checkout-{next(self._serial)}"
        (workspace or self.workspace()).checkout(dest, snapshot)
        return dest

    def in_checkout(self, script, snapshot=None):
        """As in a sandbox, git finds nothing of the person's home."""
        return sh(self.checkout(snapshot), script, HOME=os.devnull)

    def entry(self, script, setup=":"):
        workspace = self.last = self.workspace()
        dest = self.checkout(None, workspace)
        sh(dest, setup)
        mark = workspace.mark(dest)
        sh(dest, script, HOME=os.devnull)
        return workspace.commit(workspace.capture(dest, None, mark), "Entry")

    def changes(self, script, setup=":"):
        return dict(self.workspace().changes(self.entry(script, setup)))
