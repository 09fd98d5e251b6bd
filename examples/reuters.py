"""Tell Reuters stories on GRAIN from the rest, with a few dozen words.

Ranks the words on 20% of the stories, trains an SVM on the best, and tests it on the other 80%.
Writes reuters_entropy.png, reuters_uc.png and reuters_scores.png in the current directory.
docs/words.md says how to build the CSV from the public corpus.
"""

import argparse
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

import pdcat

try:
    import snowballstemmer
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
    from sklearn.metrics import accuracy_score, f1_score
    from sklearn.svm import SVC
except ModuleNotFoundError as error:
    raise SystemExit(
        f"This example needs {error.name}, which the examples extra installs. "
        "In the pdcat checkout, run: pip install '.[examples]'"
    ) from None

TRAINING_SHARE = 0.2
KEPT = 60
WORD_COUNTS = [5, 10, 20, 40, KEPT, 100, 200]
RANKINGS: dict[str, dict[str, Any]] = {
    "UC": {"by": "uc"},
    "UC, min_support=10": {"by": "uc", "min_support": 10},
    "conditional (CMIM)": {"by": "cmim"},
    "mutual information": {"by": "mutual_info"},
    "chi-square": {"by": "cramers_v"},  # on 2 × 2 tables, V and chi-square rank alike
}
BASELINES = {"all words": "--", "majority": ":"}  # with their line styles


class Split(NamedTuple):
    """Stories × words, as sparse counts of the words that the training stories use."""

    words: pd.Index
    train: Any
    test: Any
    train_labels: np.ndarray
    test_labels: np.ndarray


def read_stories(path: Path, topic: str) -> tuple[pd.Series, np.ndarray]:
    """Return each story's stems, and whether it is on the topic."""
    stories = pd.read_csv(path, dtype=str, keep_default_na=False)
    if not {"text", "topics"} <= set(stories.columns):
        raise SystemExit(f"{path} needs the columns text and topics; it has {list(stories)}.")
    labels = np.array([topic in topics for topics in stories["topics"].str.split()])
    if labels.all() or not labels.any():
        raise SystemExit(f"{path} needs stories both with and without the topic {topic!r}.")
    stem = functools.cache(snowballstemmer.stemmer("english").stemWord)

    def stems(text: str) -> list[str]:
        words = re.findall("[a-z]{2,}", text.lower())
        return [stem(word) for word in words if word not in ENGLISH_STOP_WORDS]

    return stories["text"].map(stems), labels


def split_stories(stems: pd.Series, labels: np.ndarray, seed: int) -> Split:
    shuffled = np.random.RandomState(seed).permutation(len(labels))
    train, test = np.split(shuffled, [int(TRAINING_SHARE * len(labels))])
    counter = CountVectorizer(analyzer=list).fit(stems.iloc[train])
    counts = counter.transform(stems)
    words = pd.Index(counter.get_feature_names_out())
    return Split(words, counts[train], counts[test], labels[train], labels[test])


def classify(split: Split, words: pd.Index, gamma: str) -> np.ndarray:
    """Train on whether each of these words is present, and label the test stories."""
    columns = split.words.get_indexer(words)
    model = SVC(kernel="rbf", C=1000, gamma=gamma)
    model.fit(split.train[:, columns] > 0, split.train_labels)
    return model.predict(split.test[:, columns] > 0)


def compare(split: Split, gamma: str) -> Iterator[dict[str, Any]]:
    """Score each ranking at each number of words, and then the baselines."""
    stories_with = pd.Series((split.train > 0).sum(axis=0).A1, split.words)

    def score(method: str, count: float, words: pd.Index, answers: np.ndarray) -> dict[str, Any]:
        return {
            "method": method,
            "words": count,
            "accuracy": accuracy_score(split.test_labels, answers),
            "F1": f1_score(split.test_labels, answers, zero_division=0),
            "stories per word": stories_with[words].median(),
        }

    training = pdcat.catassoc(split.train, columns=split.words)
    for method, options in RANKINGS.items():
        ranked = training.rank(target=split.train_labels, top=max(WORD_COUNTS), **options).index
        for count in WORD_COUNTS:
            yield score(method, count, ranked[:count], classify(split, ranked[:count], gamma))
    yield score("all words", len(split.words), split.words, classify(split, split.words, gamma))
    majority = np.full(len(split.test_labels), split.train_labels.mean() > 0.5)
    yield score("majority", 0, split.words[:0], majority)


def draw_rankings(split: Split, topic: str) -> None:
    plot = pdcat.catassoc(split.train, columns=split.words).plot
    frequency = pd.Series(split.train.sum(axis=0).A1, split.words, name="term frequency")
    plot.entropy(order=frequency, top=3000)
    plt.savefig("reuters_entropy.png", dpi=150)
    target = pd.Series(split.train_labels, name=topic)
    plot.uc(target=target, top=2500, cutoff=KEPT)
    plt.savefig("reuters_uc.png", dpi=150)


def draw_scores(scores: pd.DataFrame, topic: str) -> None:
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
    colours = sns.color_palette("colorblind")
    for ax, measure in zip(axes, ["accuracy", "F1"], strict=True):
        for method, colour, marker in zip(RANKINGS, colours, "os^Dv", strict=False):
            curve = scores[scores["method"] == method].groupby("words")[measure].mean()
            ax.plot(curve, color=colour, marker=marker, label=method)
        for method, style in BASELINES.items():
            level = scores.loc[scores["method"] == method, measure].mean()
            ax.axhline(level, color="0.4", linestyle=style, label=method)
        ax.set(xscale="log", xlabel="words kept (log scale)", ylabel=measure)
        ax.set_xticks(WORD_COUNTS, map(str, WORD_COUNTS))
        ax.minorticks_off()
    axes[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(f"{topic} against the rest, on the test stories")
    figure.savefig("reuters_scores.png", dpi=150)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path, help="has text, and topics separated by spaces")
    parser.add_argument("--topic", default="grain")
    parser.add_argument("--splits", type=int, default=3, choices=range(1, 11), metavar="1..10")
    parser.add_argument("--gamma", default="scale", choices=["scale", "auto"], help="as for SVC")
    arguments = parser.parse_args()
    if not arguments.csv.is_file():
        parser.error(f"there is no file {arguments.csv}")

    stems, labels = read_stories(arguments.csv, arguments.topic)
    print(f"{len(labels):,} stories, {labels.sum():,} on {arguments.topic}")
    splits = [split_stories(stems, labels, seed) for seed in range(arguments.splits)]
    scores = pd.DataFrame(row for split in splits for row in compare(split, arguments.gamma))

    shown = scores[(scores["words"] == KEPT) | scores["method"].isin(BASELINES)]
    means = shown.groupby("method", sort=False).mean()
    formats = {"words": "{:,.0f}", "accuracy": "{:.2%}", "F1": "{:.3f}"}
    formatters = {column: formats.get(column, "{:.0f}").format for column in means}
    print(f"Mean of {len(splits)} splits; stories per word is the median over the kept words")
    print(means.to_string(formatters=formatters, na_rep="-"))

    draw_rankings(splits[0], arguments.topic)
    draw_scores(scores, arguments.topic)
    print("Wrote reuters_entropy.png, reuters_uc.png, reuters_scores.png")


if __name__ == "__main__":
    main()
