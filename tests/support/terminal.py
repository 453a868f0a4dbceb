"""Runs `fusion` on a real pseudo-terminal."""

import os
import pty
import subprocess
import termios
from contextlib import suppress

from support.project import CLI


def on_a_terminal(project, *args, typed=b"", columns=100, program=CLI):
    """The exit status, and every byte that reached the screen."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, columns))
    env = {name: value for name, value in project.env.items() if name not in ("CI", "NO_COLOR", "COLUMNS")}
    command = [*program, *map(str, args)]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, cwd=project.repo, env=env | {"TERM": "xterm-256color"}, **streams) as process:
        os.close(theirs)
        os.write(ours, typed)
        screen = b""
        with suppress(OSError):  # how Linux says that the other side has closed
            while chunk := os.read(ours, 1 << 16):
                screen += chunk
    os.close(ours)
    return process.returncode, screen.decode()
