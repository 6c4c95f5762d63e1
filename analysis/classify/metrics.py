"""F1, precision, recall and AUC of many runs at once, equal to scikit-learn's.

With a positive class they are that class's, predicted from a probability of 0.5. Without, the
likeliest class is predicted and they are macro averages. A ratio of nothing to nothing is 0.
"""

import numpy as np
import scipy

from ..statistics.runs import Floats, Indices, Mask

METRICS = ("f1", "precision", "recall", "auc", "accuracy")


def predict(probabilities: Floats, positive: int | None) -> Indices:
    """[runs, items]: the predicted class, which means nothing for an unanswered item."""
    if positive is None:
        return probabilities.argmax(axis=2)
    return np.where(probabilities[:, :, positive] >= 0.5, positive, 1 - positive)


def metrics(probabilities: Floats, gold: Indices, positive: int | None) -> Floats:
    """[runs, METRICS] from [runs, items, classes]. Unanswered items, all NaN, are left out."""
    answered = ~np.isnan(probabilities[:, :, 0])
    answers = predict(probabilities, positive)
    classes = range(probabilities.shape[2]) if positive is None else [positive]
    predictions, right = [answers == label for label in classes], answers == gold

    scores: list[Floats] = []
    for label, predicted in zip(classes, predictions, strict=True):
        actual, predicted = answered & (gold == label), answered & predicted
        hits, have, said = (mask.sum(axis=1) for mask in (actual & predicted, actual, predicted))
        ratios = np.array([2 * hits, hits, hits]) / np.maximum([have + said, said, have], 1)
        if positive is None:  # A class neither present nor predicted is no part of the average.
            ratios[:, have + said == 0] = np.nan
        scores.append(np.vstack([ratios, _auc(probabilities[:, :, label], actual, answered)]))
    known = ~np.isnan(scores)
    averaged = _ratio(np.nansum(scores, axis=0), known.sum(axis=0))
    return np.vstack([averaged, _ratio((right & answered).sum(axis=1), answered.sum(axis=1))]).T


def _auc(scores: Floats, actual: Mask, answered: Mask) -> Floats:
    """Mann and Whitney's U as a share, ties counting half. NaN unless both sides occur."""
    ranks = scipy.stats.rankdata(np.where(answered, scores, np.inf), axis=1)
    positives = actual.sum(axis=1)
    wins = (ranks * actual).sum(axis=1) - positives * (positives + 1) / 2
    return _ratio(wins, positives * (answered.sum(axis=1) - positives))


def _ratio(part: Floats, whole: Indices) -> Floats:
    return part / np.where(whole > 0, whole, np.nan)
