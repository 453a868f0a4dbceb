"""Programs that tests need: taken from PATH, or fetched once into `.tools/`. One that cannot be had is a failure."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / ".tools"


def conda_tool(package, program):
    """A program from conda-forge. No conda tool is needed."""
    return _on_path(program) or _fetched("conda", package, program, ["bin"], _install_conda)


def debian_tool(package, program):
    """A program from Debian, unpacked without root, beside the packages that it needs and the machine lacks."""
    folders = [f"usr/lib/{package}", "usr/bin", "usr/sbin", "bin", "sbin"]  # a wrapper in usr/bin would look in /usr
    return _on_path(program) or _fetched("debian", package, program, folders, _install_debian)


def npm_tool(package_at_version, program):
    """A program from npm. PATH is not searched, because the version matters."""
    return _fetched("npm", package_at_version, program, ["node_modules/.bin"], _install_npm)


def pip_tool(pinned_packages, program):
    """A program from PyPI, in a virtual environment of its own."""
    return _fetched("pip", pinned_packages, program, ["bin"], _install_pip)


def with_its_libraries(program):
    """The environment in which a Debian program finds the libraries that were unpacked beside it."""
    if not program.is_relative_to(TOOLS):
        return dict(os.environ)
    prefix = TOOLS / program.relative_to(TOOLS).parts[0]
    folders = sorted({str(library.parent) for library in prefix.rglob("*.so*")})
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(folders)}


def complete_path():
    """Puts on PATH the programs that git, agents and checks start by name."""
    for tool, package, program in (
        (debian_tool, "git-lfs", "git-lfs"),
        (debian_tool, "openssh-client", "ssh-keygen"),
        (debian_tool, "openssl", "openssl"),
        (conda_tool, "nodejs 22.*", "npm"),
    ):
        if not shutil.which(program):
            os.environ["PATH"] += os.pathsep + str(tool(package, program).parent)


def _on_path(program):
    found = shutil.which(program, path=os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"]))
    return found and Path(found)


def _fetched(source, package, program, folders, install):
    name = "".join(character if character.isalnum() or character in ".-" else "_" for character in package)
    prefix = TOOLS / f"{source}-{name}"
    TOOLS.mkdir(exist_ok=True)
    with (TOOLS / f"{prefix.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            prefix.mkdir()
            try:
                install(package, prefix)
            except Exception as error:
                advice = f"install {program} yourself and put it on PATH"
                raise RuntimeError(f"cannot fetch {package} from {source}; {advice}\n{error}") from error
            (prefix / ".complete").touch()
    for folder in folders:
        if (prefix / folder / program).exists():
            return prefix / folder / program
    raise RuntimeError(f"{package} from {source} has no program named {program}")


def _run(*argv, cwd):
    done = subprocess.run([str(word) for word in argv], cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{argv[0]} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def _install_conda(package, prefix):
    import rattler

    async def install():
        gateway = rattler.Gateway(cache_dir=TOOLS / "conda-index")
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], gateway=gateway, virtual_packages=virtual)
        await rattler.install(records, prefix, cache_dir=TOOLS / "conda-packages", show_progress=False)

    with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
        thread.submit(asyncio.run, install()).result()


def _install_debian(package, prefix):
    def download(*options):
        plan = _run("apt-get", *options, "install", "--simulate", "--no-install-recommends", package, cwd=prefix)
        _run("apt-get", *options, "download", *{package, *re.findall(r"^Inst (\S+)", plan, re.M)}, cwd=prefix)

    try:
        download()
    except RuntimeError:
        # The machine's package lists are missing or stale, and only root may update those.
        state = prefix / "apt"
        (state / "lists/partial").mkdir(parents=True)
        private = ["-o", f"Dir::State::Lists={state / 'lists'}", "-o", f"Dir::Cache={state}"]
        _run("apt-get", *private, "update", cwd=prefix)
        download(*private)
        shutil.rmtree(state)
    for archive in prefix.glob("*.deb"):
        _run("dpkg", "-x", archive, prefix, cwd=prefix)
        archive.unlink()


def _install_npm(package, prefix):
    _run("npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", package, cwd=prefix)


def _install_pip(packages, prefix):
    _run(sys.executable, "-m", "venv", prefix, cwd=prefix)
    _run(prefix / "bin/pip", "install", "--quiet", *packages.split(), cwd=prefix)
