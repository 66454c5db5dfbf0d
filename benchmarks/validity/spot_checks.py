"""Write blind sheets from a stored profile, and count a reader's answers.

``descriptions`` shows 40 random concepts, half again with the description of another as a control.
``leading`` shows the peaks of the first 12 neurons of the report, without their concepts.
``doc/readings.md`` has the questions, and the format of the answers.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common import HERE
from skdpmi import load_profile
from skdpmi.results import evidence_of

N_CONCEPTS, N_CONTROLS, N_LEADING = 40, 20, 12
RESULTS = HERE / "results" / "spot_checks.json"


def lines_of(examples):
    """Yield a numbered line for each example, with its token marked."""
    for number, (_, example) in enumerate(examples.iterrows()):
        text = f"{example['before'][-75:]}⟦{example['token']}⟧{example['after'][:30]}"
        line = f"{number:>2} {text}".replace("\n", "↵")
        if "corpus_source" in example:
            line += f"  (source {example['corpus_source']})"
        yield line


def descriptions(result, rng):
    """Yield the kind and the lines of each unit: a description, and a random concept's examples."""
    drawn = result.concepts().sample(N_CONCEPTS + 2 * N_CONTROLS, random_state=rng)
    others = drawn["description"].iloc[-N_CONTROLS:].tolist()
    for number, part in enumerate(drawn.iloc[:-N_CONTROLS].itertuples()):
        if number < N_CONCEPTS:
            kind, description = "description", part.description
        else:
            kind, description = "control", others[number - N_CONCEPTS]
        examples = result.examples(part.neuron)
        examples = examples[examples["concept"] == part.concept]
        examples = examples.sample(min(12, len(examples)), random_state=rng)
        yield kind, [f"Description: {description}", *lines_of(examples)]


def leading(result, rng):
    evidence = evidence_of(result)
    for row in evidence.clearest()[:N_LEADING]:
        examples = result.examples(evidence.neurons.index[row])
        strong = examples[examples.index.isin(evidence.concepts.examples.observations[row])]
        yield "leading", list(lines_of(strong.sample(min(20, len(strong)), random_state=rng)))


def main():
    """Write a sheet with its key, or count the answers to one into the results."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["descriptions", "leading", "count"])
    parser.add_argument("folder", type=Path, help="for sheet.txt, key.json and answers.jsonl")
    parser.add_argument("--profile", type=Path, help="needed for a sheet")
    args, rng = parser.parse_args(), np.random.default_rng(0)
    if args.task == "count":
        key = json.loads((args.folder / "key.json").read_text())
        answers = pd.read_json(args.folder / "answers.jsonl", lines=True).set_index("unit")
        by_kind = answers.select_dtypes(bool).assign(n=1).groupby(pd.Series(key["kinds"])).sum()
        stored = (
            json.loads(RESULTS.read_text())
            if RESULTS.exists()
            else {"format_version": 1, "results": {}}
        )
        stored["results"] |= by_kind.assign(model=key["model"]).to_dict("index")
        RESULTS.write_text(json.dumps(stored, indent=1) + "\n")
        return
    result = load_profile(args.profile)
    units = list({"descriptions": descriptions, "leading": leading}[args.task](result, rng))
    units = {f"u{number}": units[at] for number, at in enumerate(rng.permutation(len(units)))}
    args.folder.mkdir(parents=True, exist_ok=True)
    sheet = ["\n".join([f"## {name}", *lines]) for name, (_, lines) in units.items()]
    (args.folder / "sheet.txt").write_text("\n\n".join(sheet) + "\n", encoding="utf-8")
    key = {
        "model": result.manifest["model"],
        "kinds": {name: kind for name, (kind, _) in units.items()},
    }
    (args.folder / "key.json").write_text(json.dumps(key))


if __name__ == "__main__":
    main()
