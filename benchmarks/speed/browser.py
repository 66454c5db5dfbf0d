"""How quickly the neuron browser opens and searches, and whether a word finds its own neurons."""

import re
import shutil
import socket
import threading
import time
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
import uvicorn
from playwright.sync_api import sync_playwright

from skdpmi import Profile, load_profile
from skdpmi.report._server import create_app
from skdpmi.results._profile import evidence_of

SEARCH = """async (word) => {
  const start = performance.now();
  await navigate(hashOf({ q: word }), { replace: true });
  await new Promise(requestAnimationFrame);
  return [performance.now() - start, (await listingOf(currentView())).rows.slice(0, 5)];
}"""
# Timed within the page, since driving a browser adds a fifth of a second even to an empty one.
TIME_FIRST_SCREEN = """
window.firstScreen = new Promise((resolve) => new MutationObserver((_, observer) => {
  if (!document.querySelector("#neurons td") || !document.querySelector("#clearest li")) return;
  observer.disconnect();
  requestAnimationFrame(() => setTimeout(() => resolve(performance.now() / 1000)));
}).observe(document, { childList: true, subtree: true }));
"""
N_OPENINGS = 5


@contextmanager
def opened(address):
    """The page, and the seconds until its table and its clearest neurons were painted."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.add_init_script(TIME_FIRST_SCREEN)
        page.goto(address)
        page.wait_for_selector("body[data-ready]")
        yield page, page.evaluate("firstScreen")


def observations_by_word(evidence):
    """From the profile's own tables: the observations whose token lies in each word."""
    found = defaultdict(list)
    for blob, places in evidence.excerpts.places.groupby("blob"):
        starts, ends = places["mark0"].to_numpy(), places["mark1"].to_numpy()
        for word in re.finditer(r"[^\W_]+", evidence.excerpts.blobs[blob].decode()):
            found[word[0].lower()] += [*places.index[(starts < word.end()) & (ends > word.start())]]
    return found


def measure_file(folder, n_words):
    """Each of the commonest words should lead to a neuron with the most strong inputs on it."""
    result = load_profile(folder)
    evidence = evidence_of(result)
    by_word, strong = observations_by_word(evidence), evidence.concepts.examples.observations
    words = sorted(filter(str.isalpha, by_word), key=lambda word: -len(by_word[word]))[:n_words]
    milliseconds, python_seconds, n_found, n_same = [], [], 0, 0
    address, openings = (folder / "report.html").as_uri(), []
    for _ in range(N_OPENINGS):
        with opened(address) as (_, seconds):
            openings.append(seconds)
    with opened(address) as (page, _):
        for word in words:
            taken, rows = page.evaluate(SEARCH, word)
            counts = np.isin(strong, by_word[word]).sum(axis=1)
            milliseconds.append(taken)
            n_found += counts[rows].max(initial=0) == counts.max()
            start = time.perf_counter()
            found = result.find(word)
            python_seconds.append(time.perf_counter() - start)
            n_same += found["neuron"].unique()[:5].tolist() == result.scores.index[rows].tolist()
    part = result.concepts()["part"].iloc[0]
    start = time.perf_counter()
    result.find(like=part)
    return {
        "n_neurons": len(strong),
        "file_mb": (folder / "report.html").stat().st_size / 1e6,
        "open_seconds": np.median(openings),
        "slowest_search_ms": max(milliseconds),
        "slowest_find_seconds": max(*python_seconds, time.perf_counter() - start),
        "n_words": len(words),
        "n_found": n_found,
        "n_as_in_python": n_same,
    }


def repeated(profile, n_copies):
    """A profile with every site ``n_copies`` times, which is as large as that of a large model."""
    contents = profile._contents
    manifest, n_sites = profile.manifest, len(profile.manifest["sites"])
    tables, arrays = dict(contents.tables), {}
    for name in ("scores", "components", "concepts"):
        copies = [tables[name].set_axis(f"copy{n}." + tables[name].index) for n in range(n_copies)]
        tables[name] = pd.concat(copies)
    directions = tables["random_directions"]
    copies = [directions.assign(site=directions["site"] + n * n_sites) for n in range(n_copies)]
    tables["random_directions"] = pd.concat(copies, ignore_index=True)
    for name, array in contents.arrays.items():
        if found := re.fullmatch(r"site(\d+)(_.*)", name):
            sites = range(int(found[1]), n_copies * n_sites, n_sites)
            arrays |= {f"site{site}{found[2]}": array for site in sites}
        else:
            arrays[name] = array if array.ndim == 1 else np.concatenate([array] * n_copies)
    manifest["sites"] = [
        site | {"path": f"copy{n}.{site['path']}", "layer": n * n_sites + number}
        for n in range(n_copies)
        for number, site in enumerate(manifest["sites"])
    ]
    return Profile(replace(contents, manifest=manifest, tables=tables, arrays=arrays))


def measure_server(folder, n_copies):
    large = repeated(load_profile(folder), n_copies)
    start = time.perf_counter()
    server = uvicorn.Server(uvicorn.Config(create_app(large), log_level="warning"))
    start_seconds = time.perf_counter() - start
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with opened(f"http://127.0.0.1:{listener.getsockname()[1]}/") as (page, seconds):
                first, second = (page.evaluate(SEARCH, word)[0] for word in ("river", "king"))
        finally:
            server.should_exit = True
            thread.join()
    return {
        "n_neurons": len(large.scores),
        "start_seconds": start_seconds,
        "open_seconds": seconds,
        "first_search_ms": first,
        "later_search_ms": second,
    }
