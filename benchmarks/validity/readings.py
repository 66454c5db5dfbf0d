"""Fit the verdict to model-labelled readings, and judge each model by a fit that left it out.

With --write, the fit to all models becomes the package's own. With --images it is that for images.
"""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr
from sklearn.metrics import adjusted_rand_score, cohen_kappa_score

import skdpmi.concepts
from benchmarks.common import Benchmark
from benchmarks.validity import fitting, reading_peers
from benchmarks.validity.stand_in_readings import stand_ins
from benchmarks.validity.trials import Trials
from benchmarks.validity.units import N_DRAWN, OWN_READINGS, layers_of, read_units
from skdpmi.concepts import CONFIDENT, SEVERAL, fitted_for, unit_rows

WHITENING = {"text": 0.35, "image": 0.15}
# Samples of the default size. All images of the corpus make just one.
N_SAMPLES = {"text": 3, "image": 1}
# The smaller samples, in tokens or in images. Each is drawn with a seed of its own.
SMALL_SIZES = {"text": [3000, 8000, 8000, 32_000, 32_000], "image": [30, 60, 125, 250, 500]}
N_HALVINGS = 2


def add_arguments(parser):
    parser.add_argument("--text", type=Path, help="the texts that were read")
    parser.add_argument("--images", type=Path, help="or else the images")
    parser.add_argument("--checks", type=Path, help="a folder of readings that are never fitted")
    parser.add_argument("--write", action="store_true", help="replace the package's fit")


def starting_fit(kind):
    """Return a fit with this kind's whitening. Fitting replaces all its other numbers."""
    return fitted_for(kind == "image")._replace(whitening=WHITENING[kind])


def read_layer(model, number, layer, units, corpus, kind):
    """Return the ``ReadLayer`` of some ``units``, whose cached activations are ``layer``."""
    run = Trials(model, layer, corpus, starting_fit(kind))
    values = np.column_stack([layer.values_of(unit) for unit in units]).astype(np.float32)
    examples = np.array([layer.examples_of(unit) for unit in units])
    trials = [run.on_sample(values, seed) for seed in range(N_SAMPLES[kind])]
    small_sizes = enumerate(SMALL_SIZES[kind], start=N_SAMPLES[kind])
    drawn = np.array(layer.values[:, :N_DRAWN])
    tokens = None
    if kind == "text":
        tokens = layer.origins["id"].to_numpy()[run.sample(seed=0).rows]
    return fitting.ReadLayer(
        model=model,
        layer=number,
        units=units,
        examples=examples,
        example_judge=run.judge_of(examples, trials[0]),
        trials=trials,
        small_trials=[run.on_sample(values, seed, size) for seed, size in small_sizes],
        halves=[run.on_halves(drawn, seed) for seed in range(N_HALVINGS)],
        tokens=tokens,
    )


def read_layers(run, units, corpus, kind):
    """Return a ``ReadLayer`` for each layer that has ``units``, and the corpus's documents."""
    by_model = defaultdict(lambda: defaultdict(list))
    for unit in units:
        by_model[unit["model"]][unit["layer"]].append(unit)
    layers = []
    for model, by_layer in by_model.items():
        wanted = {}
        for number in sorted(by_layer):
            neurons = [unit["neuron"] for unit in by_layer[number]]
            wanted[number] = [neuron for neuron in neurons if neuron is not None]
        for number, layer in layers_of(model, wanted, corpus).items():
            arguments = model, number, layer, by_layer[number], corpus, kind
            layers.append(run.step(f"{model} {number}", read_layer, *arguments))
    return layers, layer.origins["source"].nunique()


def kind_of(unit):
    """Return what sort of unit this is, as the results name it."""
    if unit["neuron"] is None:
        return "latents" if "threshold" in unit else "directions"
    return "negative ends" if unit.get("end") == "negative" else "neurons"


def judged_units(layer, trial, fitted):
    """Return a row for each unit, with its readings and what this trial and fit make of it."""
    judged, verdicts = trial.judged(fitted), layer.verdicts()
    columns = {
        "model": layer.model,
        "layer": layer.layer,
        "size": trial.size,
        "units": [kind_of(unit) for unit in layer.units],
        "is_check": [unit.get("is_check", False) for unit in layer.units],
        "apart": 1 - layer.together().mean(axis=(1, 2)),
        "first": verdicts[:, 0],
        "second": verdicts[:, 1],
        "verdict": fitting.as_read(judged.verdict),
        "polysemanticity": judged.polysemanticity,
        "confidence": judged.confidence,
    }
    return pd.DataFrame(columns)


def groupings(layer, fitted):
    """Return each unit's ARI with its readings, for groups of its examples and for its parts."""
    judged = layer.trials[0].judged(fitted)
    compared = layer.compared_examples(fitted)
    groups = replace(layer.example_judge, fitted=fitted).groups(compared, SEVERAL)
    cosines = compared.vectors[:, :, 0] @ unit_rows(judged.centres.astype(np.float32)).mT
    fits = (cosines >= judged.floor[:, None]) & (judged.share[:, None] > 0)
    parts = np.where(fits.any(axis=2), np.where(fits, cosines, -np.inf).argmax(axis=2), -1)
    return pd.DataFrame({"ari_of_groups": ari(layer, groups), "ari_of_parts": ari(layer, parts)})


def ari(layer, found):
    """Return each unit's mean ARI, over the examples that a reading of several put in a concept."""
    scores = []
    for ours, both in zip(found, layer.labels()):
        scores.append([adjusted_rand_score(read[read >= 0], ours[read >= 0]) for read in both])
    return pd.DataFrame(scores).where(layer.verdicts() == SEVERAL).mean(axis=1).to_numpy()


def kappa(table):
    """Return the verdicts' mean kappa with the two readings."""
    return np.mean(
        [cohen_kappa_score(table["verdict"], table[read]) for read in ("first", "second")]
    )


def agreement(table):
    """Return the figures of agreement for some rows of ``judged_units`` and ``groupings``."""
    confident = table.query("confidence >= @CONFIDENT and first == second")
    rho = spearmanr(table["polysemanticity"], table["apart"], nan_policy="omit").statistic
    return pd.Series(
        {
            "n": len(table),
            "rho": rho,
            "mean_error": (table["polysemanticity"] - table["apart"]).abs().mean(),
            "kappa": kappa(table),
            "kappa_of_readings": cohen_kappa_score(table["first"], table["second"]),
            "n_confident": len(confident),
            "confident_right": (confident["verdict"] == confident["first"]).mean(),
            "ari_of_groups": table["ari_of_groups"].mean(),
            "ari_of_parts": table["ari_of_parts"].mean(),
            "ari_of_parts_if_several": table.query("verdict == 'several'")["ari_of_parts"].mean(),
        }
    )


def calibration(table, by):
    """Return the mean confidence and the share of readings that agree. Rare units have neither."""
    right = table[["first", "second"]].eq(table["verdict"], axis=0).mean(axis=1)
    bands = pd.cut(table["confidence"], [0, 0.6, CONFIDENT, 1.01], right=False).astype(str)
    judged = table.assign(right=right, band=bands).dropna(subset="confidence")
    return judged.groupby(by).agg(
        n=("right", "size"), confidence=("confidence", "mean"), right=("right", "mean")
    )


def peers(table, names):
    """Return each score's rho and kappa. A peer's verdict is regressed on the other models."""
    rows = {"polysemanticity": agreement(table)[["rho", "kappa"]]}
    classes = table["first"].map(fitting.CLASSES.index)
    for name in names:
        features = np.column_stack([table[name], table[name] ** 2])
        verdicts = table["verdict"].copy()
        for model in table["model"].unique():
            is_left_out = (table["model"] == model).to_numpy()
            weights = np.array(fitting.logistic(features[~is_left_out], classes[~is_left_out]))
            log_odds = features[is_left_out] @ weights[:, :-1].T + weights[:, -1]
            verdicts[is_left_out] = np.array(fitting.CLASSES)[log_odds.argmax(axis=1)]
        rho = spearmanr(table[name], table["apart"]).statistic
        rows[name] = pd.Series({"rho": rho, "kappa": kappa(table.assign(verdict=verdicts))})
    return pd.DataFrame(rows).T.rename_axis("score")


def by_chance(layer, fitted):
    """Return the share of the layer's random directions that are diffuse."""
    trial = layer.trials[0]
    verdicts = replace(trial.judge, fitted=fitted)(trial.directions).verdict
    return {"model": layer.model, "layer": layer.layer, "diffuse": np.mean(verdicts == "diffuse")}


def evaluation(run, layers, corpus, left_out):
    """Return the results' tables. ``left_out`` has, by each model, a fit that never saw it."""
    at_full_size, at_all_sizes = [], []
    for layer in layers:
        fitted = left_out[layer.model]
        scores = reading_peers.scores(run, layer, corpus)
        judged = judged_units(layer, layer.trials[0], fitted)
        at_full_size.append(judged.join([groupings(layer, fitted), scores]))
        for trial in [*layer.trials, *layer.small_trials]:
            at_all_sizes.append(judged_units(layer, trial, fitted))
    table = pd.concat(at_full_size, ignore_index=True).query("units != 'directions'")
    sizes = pd.concat(at_all_sizes, ignore_index=True).query("units != 'directions'")
    return {
        "agreement": table.groupby(["model", "units"]).apply(agreement),
        "overall": agreement(table),
        "by_source": table.groupby("is_check").apply(agreement),
        "calibration": calibration(table, "band"),
        "sizes": calibration(sizes, "size").join(
            sizes.groupby("size").apply(kappa).rename("kappa")
        ),
        "sizes_by_source": calibration(sizes, ["is_check", "size"]),
        "sizes_by_verdict": calibration(sizes, ["size", "verdict"]),
        "peers": peers(table, scores.columns),
        "directions": [by_chance(layer, left_out[layer.model]) for layer in layers],
    }


def write_fit(kind, fitted):
    """Replace the package's fit for one kind of input."""
    path = Path(skdpmi.concepts.__file__).with_name("fitted.json")
    stored = json.loads(path.read_text()) | {kind: fitted._asdict()}
    path.write_text(json.dumps(stored, indent=1) + "\n")


def main():
    run = Benchmark("readings", __doc__, add_arguments=add_arguments)
    kind = "image" if run.args.images else "text"
    corpus = run.args.images or run.args.text
    run.name = f"readings_{kind}"
    if run.quick:
        corpus, units = stand_ins(run.folder)
    else:
        units = read_units(OWN_READINGS / kind)
    if run.args.checks:
        checks = read_units(run.args.checks)
        units += [unit | {"is_check": True} for unit in checks if unit["neuron"] is not None]
    layers, n_documents = read_layers(run, units, corpus, kind)

    for_fit = []
    for layer in layers:
        is_ours = np.array(["is_check" not in unit for unit in layer.units])
        if is_ours.any():
            for_fit.append(layer.only(is_ours))
    left_out = {}
    for model in dict.fromkeys(layer.model for layer in layers):
        others = [layer for layer in for_fit if layer.model != model]
        left_out[model] = fitting.fit(others, starting_fit(kind))
    fitted = fitting.fit(for_fit, starting_fit(kind))
    weight = fitting.neurons_per_document(for_fit, fitted, n_documents / 2)
    if run.args.write:
        write_fit(kind, fitted._replace(neurons_per_document=weight))

    run.save(
        {"corpus": corpus.name, "n_units": len(units), "neurons_per_document": weight},
        **evaluation(run, layers, corpus, left_out),
        left_out={model: fit._asdict() for model, fit in left_out.items()},
    )


if __name__ == "__main__":
    main()
