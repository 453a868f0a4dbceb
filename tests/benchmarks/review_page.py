"""How long the review page takes to open for 16 entries with 5,000-line diffs.

    python tests/benchmarks/review_page.py

The run is real and its agents and judges are scripted. `fusion ui` serves it to headless Chromium.
A first visit is to a server that has just started; each of the others is to the same server again.
"""

import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import scenes

SERVERS, VISITS = 3, 5
# Until the frame after the page has loaded, so that layout and paint are counted.
TIMES = """async () => {
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const [{ requestStart, responseStart, decodedBodySize }] = performance.getEntriesByType("navigation");
  return { server: responseStart - requestStart, open: performance.now(), bytes: decodedBodySize };
}"""


def visits(project, browser, path):
    with scenes.fusion_ui(project) as link, browser.new_context() as context:
        page = context.new_page()
        page.goto(link)
        for _ in range(1 + VISITS):
            assert page.goto(link.partition("/sign-in")[0] + path).ok
            yield page.evaluate(TIMES)


def report(name, timings):
    def figure(key):
        values = [timing[key] for timing in timings]
        return f"{statistics.median(values):4.0f} ms (max {max(values):4.0f})"

    print(f"  {name:<26} server {figure('server')}   open {figure('open')}   {timings[0]['bytes'] / 1000:4.0f} kB")


def main():
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; medians")
    for large, title in ((1, "one has"), (16, "each has")):
        with TemporaryDirectory() as folder, scenes.chromium() as browser:
            project = scenes.crowded(folder, large=large)
            view = project.run()
            print(f"16 entries, of which {title} a 5,000-line diff")
            run = f"/runs/{view['run']}"
            for name, path in (("run", run), ("whole diff", f"{run}/entries/{view['selected']['entry']}")):
                servers = [list(visits(project, browser, path)) for _ in range(SERVERS)]
                report(f"{name}, first visit", [timings[0] for timings in servers])
                report(f"{name}, again", [timing for timings in servers for timing in timings[1:]])


if __name__ == "__main__":
    main()
