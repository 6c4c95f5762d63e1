"""How much of a score's variation each factor of the prompt accounts for.

Within each condition, a main-effects least-squares fit. With main effects alone, a factor's
Type III sum of squares is the rise in the residual when that factor is dropped. Computed so, it
stays defined in a rank-deficient design: a factor gets only what no other can explain.

Those sums are the paper's, and so is `paper_p`, which takes every run as independent. Precisions,
groups and conditions repeat the same prompts, so `p` takes the prompt as the unit.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from .runs import FACTORS, PROMPT_FACTORS, Floats, Indices, Runs, average, frame

BLOCK = "group"
COLUMNS = ("source", "sd", "ss", "df", "p", "log10_p", "note", "paper_p")
# Probabilities may be single precision: relative variation below this is rounding.
_ROUNDING = 1e-6


class Term(NamedTuple):
    ss: float
    df: float
    log_p: float = np.nan


def type_three(y: Floats, factors: Mapping[str, Indices]) -> tuple[dict[str, Term], Term]:
    """The term of each factor, given as level codes, and the residual term."""
    n = len(y)
    noise = n * (_ROUNDING * float(np.abs(y).max())) ** 2
    y = y - y.mean()
    codes = [np.zeros(n, np.intp)]
    codes += [np.unique(levels, return_inverse=True)[1] for levels in factors.values()]
    widths = [int(column.max()) + 1 for column in codes]
    owner = np.repeat(np.arange(len(codes)), widths)
    columns = (np.column_stack(codes) + np.cumsum([0, *widths[:-1]])).ravel()
    x = sparse.csr_array((np.ones(columns.size), columns, np.arange(n + 1) * len(codes)))
    gram, moments = np.asarray((x.T @ x).toarray()), np.asarray(x.T @ y)

    def fit(without: int) -> tuple[Floats, int]:
        kept = owner != without
        values, vectors = np.linalg.eigh(gram[np.ix_(kept, kept)])
        real = values > values[-1] * 1e-11
        effects = np.zeros(len(owner))
        effects[kept] = vectors[:, real] @ (moments[kept] @ vectors[:, real] / values[real])
        return np.asarray(x @ effects), int(real.sum())

    def squares(values: Floats) -> float:
        total = float(values @ values)
        return total if total > noise else 0.0

    fitted, rank = fit(without=-1)
    residual = Term(squares(y - fitted), n - rank)
    terms: dict[str, Term] = {}
    for position, name in enumerate(factors, start=1):
        reduced, reduced_rank = fit(without=position)
        term = Term(squares(fitted - reduced), rank - reduced_rank)
        terms[name] = term._replace(log_p=log_f_test(term, residual))
    return terms, residual


def log_f_test(term: Term, residual: Term) -> float:
    """The logarithm of the F test's p value, which stays finite where p itself underflows."""
    if not (term.df and residual.df and term.ss + residual.ss):
        return np.nan
    if not residual.ss:
        return -np.inf
    a, b, x = residual.df / 2, term.df / 2, residual.ss / (residual.ss + term.ss)
    if (p := float(special.betainc(a, b, x))) > 1e-280:
        return float(np.log(p))
    # The incomplete beta function's series, whose terms shrink geometrically this far out.
    k = np.arange(int(-40 / np.log(x * max(1, (a + b) / (a + 1)))) + 1)
    series = 1 + np.cumprod(x * (a + b + k) / (a + 1 + k)).sum()
    return float(a * np.log(x) + b * np.log1p(-x) - special.betaln(a, b) + np.log(series / a))


def log_scatter_tests(y: Floats, factors: Mapping[str, Indices]) -> dict[str, float]:
    """The log p of each factor's Type III term, where each of its levels may scatter differently.

    The term is held against what the levels' own residuals lead one to expect of it, and both
    degrees of freedom fall as those differ, as in Brown and Forsythe's test with Box's correction.
    """
    noise = len(y) * (_ROUNDING * float(np.abs(y).max())) ** 2
    y, ones = y - y.mean(), np.ones((len(y), 1))
    columns = {name: np.equal.outer(own, np.unique(own)) * 1.0 for name, own in factors.items()}
    whole = _basis(np.hstack([ones, *columns.values()]))
    squares, free = (y - whole @ (whole.T @ y)) ** 2, 1 - (whole**2).sum(axis=1)
    found = dict.fromkeys(factors, np.nan)
    for name, own in columns.items() if len(y) > whole.shape[1] else ():
        others = _basis(np.hstack([ones, *(x for other, x in columns.items() if other != name)]))
        added = _basis(own - others @ (others.T @ own))
        term = float(((added.T @ y) ** 2).sum())
        if squares.sum() <= noise or not added.size:
            found[name] = -np.inf if term > noise else np.nan
            continue
        # One more residual of the usual size keeps a level of few prompts from seeming exact.
        df, sums = free @ own + 1, squares @ own + squares.sum() / free.sum()
        # Residuals mix the levels' errors, which would hide some of the widest scatter.
        grams = np.array([(whole[at].T @ whole[at]).ravel() for at in own.T > 0])
        mixing = np.asarray(grams @ grams.T + np.diag((2 * free - 1) @ own + 1), np.float64)
        scatter = np.maximum(sums / df, np.linalg.inv(mixing) @ sums)
        spread = added.T @ (added * (own @ scatter)[:, None])
        expected, parts = float(spread.trace()), (added**2).sum(axis=1) @ own * scatter
        above = expected**2 / float((spread**2).sum())
        below = min(expected**2 / float((parts**2 / df).sum()), float(free.sum()))
        found[name] = log_f_test(Term(term / expected * above, above), Term(below, below))
    return found


def _basis(x: Floats) -> Floats:
    """Orthonormal columns that span those of `x`, which count rows."""
    values, vectors = np.linalg.eigh(x.T @ x)
    real = values > 1e-8
    return x @ (vectors[:, real] / np.sqrt(values[real]))


def log_fisher(log_ps: Sequence[float]) -> float:
    """Fisher's combination of independent tests, from and to logarithms. NaNs are left out."""
    known = [value for value in log_ps if not np.isnan(value)]
    half = -sum(known)
    if not known or np.isinf(half):
        return -np.inf if known else np.nan
    k = np.arange(len(known))
    series = special.xlogy(k, half) - special.gammaln(k + 1)
    return min(0.0, float(np.logaddexp.reduce(series) - half))


def log_simes(log_ps: Sequence[float]) -> float:
    """Simes's combination, which holds however closely the tests agree. NaNs are left out."""
    known = np.sort([value for value in log_ps if not np.isnan(value)])
    ranks = np.arange(1, len(known) + 1)
    return float((known + np.log(len(known) / ranks)).min()) if len(known) else np.nan


def _prompt_tests(
    runs: Runs, rows: Indices, y: Floats, repeat: Indices, names: Sequence[str]
) -> dict[str, float]:
    """The log p of each factor of the prompt in one condition, with a value for each prompt."""
    # Identical prompts agree whatever the factors do, so they count once where there are others.
    unit = runs.key(PROMPT_FACTORS, rows)
    if unit.max() < 2 + sum(len(np.unique(runs.codes[name][rows])) - 1 for name in names):
        unit = runs.key(["configuration", *PROMPT_FACTORS], rows)
    repeat = np.unique(repeat, return_inverse=True)[1]
    # A prompt may lack a precision or a group, whose own level must not pass for the prompt's.
    means = average(y, unit)
    for _ in range(10 if repeat.max() else 0):
        means = average(y - average(y - means[unit], repeat)[repeat], unit)
    first = rows[np.unique(unit, return_index=True)[1]]
    return log_scatter_tests(means, {name: runs.codes[name][first] for name in names})


def _repeat_tests(
    runs: Runs, rows: Indices, y: Floats, levels: Indices, others: Indices
) -> list[float]:
    """The log p of each precision or group against their mean, paired by prompt."""
    prompt = runs.key(PROMPT_FACTORS, rows)
    levels, others = (np.unique(codes, return_inverse=True)[1] for codes in (levels, others))
    shape = prompt.max() + 1, others.max() + 1, levels.max() + 1
    place = np.ravel_multi_index((prompt, others, levels), shape)
    table = np.full(shape, np.nan)
    table.flat[np.unique(place)] = average(y, place)
    gaps = table - table.mean(axis=2, keepdims=True)
    gaps[np.abs(gaps) < _ROUNDING * np.abs(y).max()] = 0
    whole = (~np.isnan(gaps)).sum(axis=1)
    gaps = np.nansum(gaps, axis=1)[whole.any(axis=1)] / whole[whole.any(axis=1)]
    n = len(gaps)
    return [
        log_f_test(Term(n * float(gap.mean()) ** 2, 1), Term(n * float(gap.var()), n - 1))
        for gap in (gaps.T if n > 1 else ())
    ]


class Decomposition(NamedTuple):
    """A variance table with `COLUMNS`, and in plain words what could not be estimated."""

    table: pd.DataFrame
    messages: list[str]


def decompose(
    runs: Runs,
    rows: Indices,
    y: Floats,
    intrinsic: Floats | None = None,
    *,
    intrinsic_name: str = "response_entropy",
    block: Indices | None = None,
) -> Decomposition:
    """The variance table of one model's scores. `y`, `intrinsic` and `block` align with `rows`.

    A run may appear in `rows` once for each level of the blocking factor.
    """
    condition = runs.codes["condition"][rows]
    # A factor that is blank throughout is no part of this design, and earns no message.
    factors = {name: runs.codes[name][rows] for name in FACTORS if runs.used(name, rows)}
    precision, group = runs.codes["precision"][rows], np.zeros(len(rows), np.intp)
    if block is not None:
        factors[BLOCK] = group = block
    repeat = precision * (group.max(initial=0) + 1) + group

    terms: dict[str, list[Term]] = {name: [] for name in factors}
    tests: dict[str, list[float]] = {name: [] for name in factors}
    residuals: list[Term] = []
    fitted = np.zeros(len(rows), dtype=bool)
    short: dict[str, tuple[int, int]] = {}
    for labels, _ in runs.split(["condition"], rows):
        inside = runs.where("condition", labels["condition"])[rows]
        varied = {name: codes[inside] for name, codes in factors.items() if np.ptp(codes[inside])}
        parameters = 1 + sum(len(np.unique(varied[k])) - 1 for k in varied if k in PROMPT_FACTORS)
        # Precisions and blocks repeat the same prompts, which separates no factor of the prompt.
        configurations = np.unique(repeat[inside], return_counts=True)[1].max()
        if configurations <= parameters:
            short[labels["condition"]] = int(configurations), parameters + 1
            continue
        found, residual = type_three(y[inside], varied)
        fitted |= inside
        residuals.append(residual)
        for name, term in found.items():
            terms[name].append(term)
        own = runs, rows[inside], y[inside]
        names = [name for name in varied if name in PROMPT_FACTORS]
        for name, log_p in _prompt_tests(*own, repeat[inside], names).items():
            tests[name].append(log_p)
        for name, others in (("precision", group), (BLOCK, precision)):
            if name in varied:
                tests[name] += _repeat_tests(*own, varied[name], others[inside])

    n = int(fitted.sum())
    records: list[dict[str, object]] = []
    messages: list[str] = []
    if short:
        where = f" in {', '.join(short)}" if n else ""
        have, needed = max(short.values(), key=lambda counts: counts[1])
        messages.append(
            f"Too few configurations{where} to tell the factors apart: a condition has {have} "
            f"scored, and the levels that they cover need at least {needed}. More configurations "
            "may bring in more levels. Ask for more of them, or give the factors fewer levels."
        )
    for name, found_terms in terms.items() if n else ():
        ss, df = sum(t.ss for t in found_terms), sum(t.df for t in found_terms)
        if df:
            log_p = log_simes(tests[name])
            paper_p = np.exp(log_fisher([term.log_p for term in found_terms]))
            test = {"p": np.exp(log_p), "log10_p": log_p / np.log(10), "paper_p": paper_p}
            records.append({"source": name, "sd": np.sqrt(ss / n), "ss": ss, "df": df, **test})
        else:
            note = "moves together with other factors" if found_terms else "has one level"
            records.append({"source": name, "note": note})
            messages.append(f"The factor {name} {note}, so its effect cannot be estimated.")

    residual_ss, residual_df = sum(t.ss for t in residuals), sum(t.df for t in residuals)
    if n:
        jitter = {"sd": np.sqrt(residual_ss / residual_df), "ss": residual_ss, "df": residual_df}
        records.append({"source": "residual_jitter", **jitter})
    if intrinsic is not None:
        records.append({"source": intrinsic_name, "sd": np.sqrt(intrinsic.mean())})
    if n:
        # Persona wording is part of the steering and the block part of the data: neither is noise.
        total = sum(t.ss for name in terms if name not in ("persona", BLOCK) for t in terms[name])
        total += residual_ss + (0 if intrinsic is None else intrinsic[fitted].sum())
        records.append({"source": "total", "sd": np.sqrt(total / n)})
    else:
        records.append({"source": "total", "note": "too few configurations"})
    if len(means := average(y, condition)) > 1:
        records.append({"source": "ideology", "sd": means.std(ddof=1)})
    table = frame(records, *COLUMNS).astype({"df": "Int64", "note": object})
    return Decomposition(table.fillna({"note": ""}), messages)
