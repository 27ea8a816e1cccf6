"""Each kind of interval against a reference that is worked out here, in another way."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn import metrics as sk

from pytest_modelgate import Predictions, evaluate, register_metric
from tests.support import assert_same_metrics, right_in

Z = stats.norm.ppf(0.975)


def ends(estimate):
    """Return the ends of an estimate's interval."""
    return estimate.low, estimate.high


def wilson(right, rows, confidence=0.95):
    """Return Wilson's interval, by SciPy."""
    return tuple(stats.binomtest(right, rows).proportion_ci(confidence, "wilson"))


def two_similar_models(seed=0, rows=300):
    """A truth of two classes, and two models' scores that are much alike."""
    random = np.random.default_rng(seed)
    truth, shared = random.integers(2, size=rows), random.normal(size=rows)
    return truth, *(truth * gap + shared + random.normal(size=rows) / 3 for gap in (1.5, 1.3))


def test_a_change_in_a_mean_loss_has_the_paired_t_interval():
    truth, new, old = two_similar_models()
    estimates = evaluate(truth, new, baseline=(truth, old), task="regression").changes
    for name, loss in [("mae", np.abs), ("mse", np.square), ("bias", np.positive)]:
        expected = stats.ttest_rel(loss(new - truth), loss(old - truth)).confidence_interval()
        assert ends(estimates[name]) == pytest.approx(tuple(expected), rel=1e-9)


def test_a_change_in_a_ratio_of_means_has_about_the_jackknifes_error():
    truth, new, old = two_similar_models(rows=400)
    truth = truth + np.linspace(0, 5, 400)
    new, old = new + np.linspace(0, 5, 400), old + np.linspace(0, 5, 400)
    change = evaluate(truth, new, baseline=(truth, old)).changes["r2"]
    left_out = [
        sk.r2_score(truth[kept], new[kept]) - sk.r2_score(truth[kept], old[kept])
        for kept in ~np.eye(400, dtype=bool)
    ]
    assert (change.high - change.low) / 2 == pytest.approx(
        stats.t.ppf(0.975, 399) * np.std(left_out) * 399**0.5, rel=0.01
    )


def placements(truth, scores):
    """Return DeLong's placements: the share of its pairs that each positive and each negative gets right."""
    wins = np.sign(scores[truth == 1][:, None] - scores[truth == 0]) / 2 + 0.5
    return wins.mean(axis=1), wins.mean(axis=0)


@pytest.mark.parametrize(("rows", "digits"), [(300, 1), (300, 9), (5000, 1), (5000, 16)])
def test_a_change_in_auc_has_delongs_interval(rows, digits):
    truth, new, old = (np.round(column, digits) for column in two_similar_models(rows=rows))
    if digits == 16:  # scores that differ only in their last bits
        new, old = 1 + new * 1e-13, 1 + old * 1e-13
    change = evaluate(truth, y_score=new, baseline=Predictions(truth, y_score=old)).changes["roc_auc"]
    gains = [
        ours - theirs for ours, theirs in zip(placements(truth, new), placements(truth, old), strict=True)
    ]
    error = sum(np.var(gain, ddof=1) / len(gain) for gain in gains) ** 0.5
    assert ends(change) == pytest.approx(stats.norm.interval(0.95, gains[0].mean(), error), rel=1e-9)


def test_auc_on_many_rows_has_delongs_error():
    truth, scores, _ = two_similar_models(rows=4000)
    estimate = evaluate(truth, y_score=scores).metrics["roc_auc"]
    error = sum(np.var(shares, ddof=1) / len(shares) for shares in placements(truth, scores)) ** 0.5
    assert (estimate.high - estimate.low) / 2 == pytest.approx(Z * error, rel=0.04)


def tango(fixed, broken, rows):
    """Tango (1998), Statistics in Medicine 17, equations 24 to 26."""

    def score(change):
        linear = -fixed - broken + (2 * rows - fixed + broken) * change
        likeliest = (np.sqrt(linear**2 + 8 * rows * broken * change * (1 - change)) - linear) / (4 * rows)
        return (fixed - broken - rows * change) / np.sqrt(rows * (2 * likeliest + change * (1 - change)))

    seen = (fixed - broken) / rows
    return [
        optimize.brentq(lambda at, z=z: score(at) - z, *span)
        for z, span in [(Z, (-0.999, seen - 1e-9)), (-Z, (seen + 1e-9, 0.999))]
    ]


@pytest.mark.parametrize(("fixed", "broken", "rows"), [(0, 0, 100), (3, 0, 40), (13, 51, 1390), (2, 9, 25)])
@pytest.mark.parametrize("classes", [2, 5])
def test_a_change_in_a_share_has_tangos_interval(fixed, broken, rows, classes):
    position, truth = np.arange(rows), np.arange(rows) % classes
    old, new = position >= fixed, (position < fixed) | (position >= fixed + broken)
    labels = [np.where(right, truth, (truth + 1) % classes) for right in (new, old)]
    of_labels = evaluate(truth, labels[0], baseline=(truth, labels[1])).changes["accuracy"]
    of_values = evaluate(values={"right": new}, baseline=Predictions(values={"right": old})).changes["right"]
    for change in (of_labels, of_values):
        assert ends(change) == pytest.approx(tango(fixed, broken, rows), abs=2e-4)


@pytest.mark.parametrize("classes", [2, 4])
def test_models_that_never_differ_are_not_proven_equal(classes):
    truth = np.arange(100) % classes
    predicted = np.where(np.arange(100) < 88, truth, (truth + 1) % classes)
    changes = evaluate(truth, predicted, baseline=(truth, predicted)).changes
    assert (
        min(min(-changes[name].low, changes[name].high) for name in ("f1", "balanced_accuracy", "mcc")) > 0.03
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("name", ["mcc", "kappa", "balanced_accuracy"])
def test_metrics_of_a_whole_table_have_about_the_delta_methods_interval(name, classes):
    random = np.random.default_rng(0)
    truth = random.integers(classes, size=3000)
    predicted = np.where(random.random(3000) < 0.6, truth, random.integers(classes, size=3000))
    function = {"mcc": sk.matthews_corrcoef, "kappa": sk.cohen_kappa_score}.get(
        name, sk.balanced_accuracy_score
    )
    counts, cells = sk.confusion_matrix(truth, predicted).ravel(), np.divmod(np.arange(classes**2), classes)
    value = function(*cells, sample_weight=counts)
    slopes = np.array(
        [function(*cells, sample_weight=counts + one) - value for one in np.eye(classes**2, dtype=int)]
    )
    half_width = Z * (slopes**2 @ counts) ** 0.5
    assert ends(evaluate(truth, predicted).metrics[name]) == pytest.approx(
        (value - half_width, value + half_width), abs=half_width / 12
    )


def test_a_disparitys_interval_runs_from_the_least_to_the_largest_gap_between_slice_intervals(judge):
    predicted, slices = (
        np.r_[np.arange(200) < 180, np.arange(100) < 60],
        {"s": np.repeat(["a", "b"], [200, 100])},
    )
    (gate,) = judge("recall: {max_disparity: 0.5, by: s}", np.ones(300), predicted, slices=slices).gates
    best, worst = wilson(180, 200, 0.975), wilson(60, 100, 0.975)
    assert ends(gate) == pytest.approx((best[0] - worst[1], best[1] - worst[0]))


def test_overfit_has_newcombes_interval(judge):
    """The first example of Newcombe (1998), Statistics in Medicine 17, table II."""
    (gate,) = judge("accuracy: {max_overfit: 0.5}", *right_in(48, 80), train=right_in(56, 70)).gates
    assert ends(gate) == pytest.approx((0.0524, 0.3339), abs=5e-5)


def test_a_loss_has_students_interval_on_a_log_scale():
    errors = np.random.default_rng(0).exponential(size=2000)
    estimate = evaluate(np.arange(2000.0), np.arange(2000) + errors).metrics["mae"]
    expected = np.exp(stats.t.interval(0.95, 1999, np.log(errors.mean()), stats.sem(errors) / errors.mean()))
    assert ends(estimate) == pytest.approx(expected, rel=2e-4)


def test_weights_count_as_fewer_rows():
    weights, right = np.tile([1.0, 9.0], 2000), np.arange(4000) % 10 < 8
    actual = [evaluate(np.ones(4000), right, sample_weight=weights).metrics["recall"]]
    actual.append(evaluate(values={"right": right}, sample_weight=weights).metrics["right"])
    for estimate in actual:
        assert (estimate.high - estimate.low) / 2 == pytest.approx(
            Z * np.linalg.norm(weights * (right - 0.8)) / weights.sum(), rel=0.01
        )


@pytest.mark.parametrize("share", [0.5, 0.9])
def test_a_quantiles_ends_are_the_binomials_order_statistics(share, judge):
    latency = np.random.default_rng(0).permutation(1000) + 1.0
    (gate,) = judge(
        f"ms: {{quantile: {share}, max: 1}}", values={"ms": latency}, model="values: {ms: lower}"
    ).gates
    low, high = stats.binom.interval(0.95, 1000, share)
    assert ends(gate) == pytest.approx((low + 0.5, high + 0.5), abs=0.75)


def t_interval_of_groups(values, groups):
    """Return the t interval of the groups' means."""
    means = np.bincount(groups, values) / np.bincount(groups)
    return stats.t.interval(0.95, len(means) - 1, means.mean(), stats.sem(means))


def grouped_correctness(count=40, size=25, seed=0):
    """Return each row's group, and whether each of two models is right in it. Groups differ in accuracy."""
    random = np.random.default_rng(seed)
    groups = random.permutation(np.arange(count * size) % count)
    return groups, *(random.random(len(groups)) < random.uniform(0.3, 0.9, count)[groups] for _ in range(2))


@pytest.mark.parametrize("classes", [2, 4])
def test_equal_groups_give_the_t_interval_of_their_means(classes):
    register_metric("hits", lambda y, p: np.mean(y == p), greater_is_better=True)
    groups, new, old = grouped_correctness()
    truth = np.arange(len(groups)) % classes
    labels = [np.where(right, truth, (truth + 1) % classes) for right in (new, old)]
    baseline = Predictions(truth, labels[1], values={"right": old})
    result = evaluate(truth, labels[0], values={"right": new}, groups=groups, baseline=baseline)
    for name in ("accuracy", "right", "hits"):
        assert ends(result.metrics[name]) == pytest.approx(t_interval_of_groups(new, groups))
        assert ends(result.changes[name]) == pytest.approx(t_interval_of_groups(1.0 * new - old, groups))


@pytest.mark.parametrize("average", ["macro", "weighted", "micro"])
def test_auc_and_averages_in_groups_have_about_the_jackknifes_error(average):
    random, groups = np.random.default_rng(0), np.arange(1200) % 40
    truth, weights = random.integers(3, size=1200), random.uniform(0.5, 2, 1200)
    scores = random.normal(size=(1200, 3)) + np.eye(3)[truth] * random.uniform(0, 2, 40)[groups, None]
    estimates = evaluate(
        truth, y_score=scores, groups=groups, sample_weight=weights, average=average, logits=False
    ).metrics

    def on_kept(function, *columns):
        return lambda kept: function(
            *(c[kept] for c in columns), average=average, sample_weight=weights[kept]
        )

    references = {
        "roc_auc": on_kept(sk.roc_auc_score, np.eye(3)[truth], scores),
        "average_precision": on_kept(sk.average_precision_score, np.eye(3)[truth], scores),
        "f1": on_kept(sk.f1_score, truth, scores.argmax(axis=1)),
    }
    for name, function in references.items():
        error = np.std([function(groups != group) for group in range(40)]) * 39**0.5
        assert (estimates[name].high - estimates[name].low) / 2 == pytest.approx(
            stats.t.ppf(0.975, 39) * error, rel=0.02
        )


def test_one_group_gives_no_interval_and_groups_of_one_row_give_about_that_of_rows():
    truth, scores, _ = two_similar_models(rows=5000)
    columns = {"y_true": truth, "y_pred": scores > 0.7, "y_score": stats.norm.cdf(scores - 0.7)}
    assert {ends(estimate) for estimate in evaluate(**columns, groups=np.zeros(5000)).metrics.values()} == {
        (None, None)
    }
    plain, singletons = (evaluate(**columns, groups=groups).metrics for groups in (None, np.arange(5000)))
    for name in ("accuracy", "mcc", "roc_auc", "log_loss"):
        assert singletons[name].value == pytest.approx(plain[name].value)
        assert singletons[name].high - singletons[name].low == pytest.approx(
            plain[name].high - plain[name].low, rel=0.15
        )


def test_few_perfect_groups_prove_no_more_than_so_many_rows():
    truth = np.arange(1000) % 2
    assert evaluate(truth, truth, groups=np.arange(1000) // 50).metrics["accuracy"].low == pytest.approx(
        wilson(20, 20)[0]
    )


def test_runs_add_the_spread_of_retraining():
    shifts, noise = np.array([0.0, 0.3, -0.2, 0.5, 0.1]), np.random.default_rng(0).normal(size=400)
    runs = [Predictions(values={"gain": noise + shift}) for shift in shifts]
    of_rows, of_runs = (stats.t.ppf(0.975, 399) * stats.sem(noise) / Z) ** 2, stats.sem(shifts) ** 2
    half_width = stats.t.ppf(0.975, 4 * (1 + of_rows / of_runs) ** 2) * (of_rows + of_runs) ** 0.5
    mean = noise.mean() + shifts.mean()
    assert ends(evaluate(runs).metrics["gain"]) == pytest.approx((mean - half_width, mean + half_width))
    # One run that is only shifted has the prediction interval of the baseline's runs.
    change = evaluate(values={"gain": noise + 1}, baseline=runs).changes["gain"]
    assert ends(change) == pytest.approx(
        stats.t.interval(0.95, 4, 1 - shifts.mean(), shifts.std(ddof=1) * 1.2**0.5)
    )


def test_one_old_column_beside_every_run_is_one_run():
    truth, new, old = two_similar_models()
    table = pd.concat(
        pd.DataFrame({"y": truth, "new": new + seed, "old": old, "seed": seed}) for seed in range(3)
    )
    columns = evaluate("y", "new", runs="seed", data=table, baseline=("y", "old"), task="regression")
    lists = evaluate(
        [Predictions(truth, new + seed) for seed in range(3)], baseline=(truth, old), task="regression"
    )
    assert_same_metrics(columns.changes, lists.changes)


def test_a_found_cutoff_adds_its_own_noise(judge):
    """Two normal classes one error apart, cut at a false positive rate of 10%."""
    quantiles = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    truth, scores = np.repeat([0, 1], 4000), np.r_[quantiles, quantiles + 1]
    (gate,) = judge("recall: {min: 0.1, cutoff: {fpr: 10%}}", truth, y_score=scores).gates
    cut = stats.norm.ppf(0.9)
    slope, recall = stats.norm.pdf(cut - 1) / stats.norm.pdf(cut), stats.norm.sf(cut - 1)
    assert (gate.high - gate.low) / 2 == pytest.approx(
        Z * ((recall * (1 - recall) + slope**2 * 0.09) / 4000) ** 0.5, rel=0.1
    )


def test_a_calibrated_model_is_rarely_proven_bad():
    random, lows = np.random.default_rng(0), []
    for _ in range(40):
        claimed = random.random(300)
        lows.append(evaluate(random.random(300) < claimed, y_score=claimed).metrics["calibration_error"].low)
    assert np.count_nonzero(lows) <= 3
    assert evaluate(random.random(300) < claimed / 3, y_score=claimed).metrics["calibration_error"].low > 0.2


@pytest.mark.parametrize(("aggregate", "function"), [("mean", np.mean), ("sum", np.sum)])
def test_a_custom_mean_or_sum_on_many_rows_has_its_own_error(aggregate, function):
    register_metric("own", lambda y, p: function(p), greater_is_better=True, aggregate=aggregate)
    numbers = np.random.default_rng(0).normal(5, 1, 60_000)
    estimate = evaluate(numbers + 0.5, numbers).metrics["own"]
    assert (estimate.high - estimate.low) / 2 == pytest.approx(
        Z * function(np.ones(60_000)) / 60_000**0.5, rel=0.12
    )


def test_any_other_custom_metric_is_resampled_at_its_full_size():
    sizes = set()
    register_metric("own", lambda y, p: sizes.add(len(y)) or p[:50].mean(), greater_is_better=True)
    evaluate(np.arange(25_000) / 7, np.arange(25_000) / 3)
    assert sizes == {25_000}


@pytest.mark.parametrize("seed", range(12))
def test_a_mistake_never_raises_a_lower_bound(seed):
    random = np.random.default_rng(seed)
    truth = np.repeat([1, 0], random.choice([8, 20, 200], 2))
    scores, before = truth + random.random(len(truth)) * 0.9, {}
    for row in [None, *random.permutation(len(truth))[:6]]:
        if row is not None:  # it crosses the cutoff, by a little or by a lot
            scores[row] = 0.95 + (1 - 2 * truth[row]) * random.choice([0.06, 0.3, 0.95])
        estimates = evaluate(truth, y_score=scores, cutoff=0.95).metrics
        for name in (
            "accuracy",
            "balanced_accuracy",
            "precision",
            "recall",
            "f1",
            "kappa",
            "mcc",
            "roc_auc",
            "average_precision",
        ):
            assert estimates[name].low <= before.get(name, 1) + 1e-6, name
            before[name] = estimates[name].low


@pytest.mark.parametrize("classes", [2, 3, 10])
@pytest.mark.parametrize("groups", [None, np.arange(240) % 24])
def test_a_perfect_model_proves_more_than_one_with_a_mistake(classes, groups):
    truth = np.arange(240) * classes // 240
    scores = np.eye(classes)[truth] + np.random.default_rng(0).random((240, classes)) / 2
    worse = np.r_[scores[:1, ::-1], scores[1:]]
    perfect, flawed = (
        evaluate(truth, y_score=given, groups=groups, logits=False).metrics for given in (scores, worse)
    )
    for name in ("accuracy", "precision", "recall", "f1", "kappa", "mcc", "roc_auc", "average_precision"):
        assert flawed[name].low <= perfect[name].low + 1e-9, name


@pytest.mark.parametrize("rows", [100, 1000])
def test_a_perfect_model_proves_more_than_one_with_a_mistake_in_cross_validation(rows, configure, modelgate):
    class Copy:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return X

    configure("models: {m: {gates: {accuracy: 0.5}}}")
    lows = [
        modelgate.cross_validate("m", Copy(), *right_in(rows - wrong, rows)[::-1]).gates[0].low
        for wrong in range(3)
    ]
    assert lows == sorted(lows, reverse=True)
    assert lows[0] < 1 - 2 / rows


def test_f1_has_wilsons_interval_of_the_rows_that_are_truly_or_predicted_positive():
    estimate = evaluate(
        np.repeat([1, 1, 0, 0], [30, 6, 9, 55]), np.repeat([1, 0, 1, 0], [30, 6, 9, 55])
    ).metrics["f1"]
    assert ends(estimate) == pytest.approx([2 * end / (1 + end) for end in wilson(30, 45)])


def test_at_high_confidence_a_shares_interval_is_as_wide_as_jeffreys_interval():
    estimate = evaluate(np.ones(50), np.arange(50) < 45, confidence=0.999).metrics["recall"]
    assert ends(estimate) == pytest.approx((wilson(45, 50, 0.999)[0], stats.beta.ppf(0.9995, 45.5, 5.5)))


def test_a_few_heavy_rows_leave_few_degrees_of_freedom():
    errors, weights = np.random.default_rng(0).normal(size=505), np.r_[np.ones(5), np.full(500, 1e-12)]
    estimate = evaluate(np.arange(505.0), np.arange(505) + errors, sample_weight=weights).metrics["bias"]
    assert ends(estimate) == pytest.approx(
        stats.t.interval(0.95, 4, errors[:5].mean(), stats.sem(errors[:5]))
    )


def test_a_few_large_groups_leave_few_degrees_of_freedom():
    groups = np.repeat(np.arange(45), [200] * 5 + [1] * 40)
    gains = np.random.default_rng(0).normal(size=45)[groups]
    estimate = evaluate(values={"gain": gains}, groups=groups).metrics["gain"]
    error = np.std([gains[groups != group].mean() for group in range(45)]) * 44**0.5
    assert stats.t.ppf(0.975, 5) < (estimate.high - estimate.value) / error < stats.t.ppf(0.975, 4)


def test_a_macro_average_over_small_classes_has_the_unbiased_error():
    """Forty classes of five rows, in which 3 or 4 are found."""
    truth, is_recalled = np.arange(200) // 5, np.tile([1, 1, 1, 0, 0, 1, 1, 1, 1, 0], 20)
    recall = evaluate(truth, np.where(is_recalled, truth, (truth + 1) % 40), labels=range(40)).metrics[
        "recall"
    ]
    error = is_recalled.reshape(40, 5).var(axis=1, ddof=1).mean() ** 0.5 / 200**0.5
    assert (recall.high - recall.low) / 2 == pytest.approx(Z * error, rel=0.06)


def bootstrap_half_width(function, rows, draws=300):
    """Return the 95% half-width of a function of row numbers, from its bootstrap standard error."""
    random = np.random.default_rng(1)
    return Z * np.std([function(random.integers(rows, size=rows)) for _ in range(draws)])


def assert_half_width(estimate, half_width, within):
    """Assert that an interval has this half-width on both sides, within a relative tolerance."""
    assert (estimate.value - estimate.low, estimate.high - estimate.value) == pytest.approx(
        (half_width, half_width), rel=within
    )


def test_a_change_over_many_classes_or_in_a_custom_metric_is_paired():
    register_metric("hits", lambda y, p: np.mean(y == p), greater_is_better=True)
    random, truth = np.random.default_rng(0), np.arange(900) % 3
    old = np.where(random.random(900) < 0.7, truth, (truth + 1) % 3)
    new = np.where(random.random(900) < 0.9, old, (old + 1) % 3)
    changes, gains = (
        evaluate(truth, new, baseline=(truth, old)).changes,
        1.0 * (new == truth) - (old == truth),
    )
    for name in ("recall", "hits"):
        assert_half_width(changes[name], Z * stats.sem(gains), 0.15)


def test_average_precision_has_about_the_bootstraps_error():
    truth, scores, _ = two_similar_models(rows=2000)
    half_width = bootstrap_half_width(
        lambda rows: sk.average_precision_score(truth[rows], scores[rows]), 2000
    )
    assert_half_width(evaluate(truth, y_score=scores).metrics["average_precision"], half_width, 0.15)


def test_a_change_at_a_found_cutoff_or_in_a_quantile_is_paired(judge):
    truth, new, old = two_similar_models(rows=4000)

    def recall(scores, rows):
        return np.mean(scores[rows][truth[rows] == 1] > np.quantile(scores[rows][truth[rows] == 0], 0.8))

    gates = "recall: {max_regression: 0, cutoff: {fpr: 20%}}, ms: {max_regression: 0, quantile: 0.5}"
    baseline = Predictions(truth, y_score=old, values={"ms": old})
    cut, median = judge(
        gates, truth, y_score=new, values={"ms": new}, baseline=baseline, model="values: {ms: lower}"
    ).gates
    assert_half_width(
        cut, bootstrap_half_width(lambda rows: recall(new, rows) - recall(old, rows), 4000), 0.25
    )
    assert_half_width(
        median, bootstrap_half_width(lambda rows: np.median(new[rows]) - np.median(old[rows]), 4000), 0.3
    )


def test_copies_of_a_row_in_its_group_tell_no_more_of_a_quantile():
    numbers = np.arange(200.0)
    alone, copied = (
        evaluate(values={"ms": numbers.repeat(times)}, groups=groups, quantile=0.5).metrics["ms"]
        for times, groups in [(1, None), (20, numbers.repeat(20))]
    )
    assert ends(copied) == pytest.approx(ends(alone), abs=0.6)


@pytest.mark.parametrize("count", [200, 1000])
def test_groups_may_span_files_in_any_order(count, tmp_path):
    truth, scores, _ = two_similar_models(rows=3000)
    table = pd.DataFrame(
        {"y": truth, "p": scores > 0.7, "s": scores, "g": [f"u{row * count // 3000}" for row in range(3000)]}
    )
    for at, rows in enumerate(np.split(np.arange(3000), [5, 500, 1300])):
        table.iloc[rows].to_parquet(tmp_path / f"{-at}.parquet")
    parts, whole = (
        evaluate("y", "p", y_score="s", values=["s"], groups="g", data=data) for data in (tmp_path, table)
    )
    assert_same_metrics(parts.metrics, whole.metrics)
    assert repr(parts).startswith(f"3,000 rows in {count:,} groups")


def test_grouped_pass_rates_match_statsmodels(real_data):
    table = pd.read_csv(real_data / "repoqa.csv")
    first, second = (
        Predictions(values={"passed": f"passed_{name}"}, groups="repo", data=table) for name in "ab"
    )
    both = evaluate(first, baseline=second)
    actual = [
        *ends(both.metrics["passed"]),
        *ends(evaluate(second).metrics["passed"]),
        *ends(both.changes["passed"]),
    ]
    assert actual == pytest.approx([0.7712, 0.8728, 0.6166, 0.7394, 0.0751, 0.2129], abs=5e-5)


@pytest.mark.parametrize("wrong", [(150, 500), (150, 150, 500), (100, 100, 100, 100, 500)])
@pytest.mark.parametrize("metric", ["accuracy", "mae"])
def test_a_run_that_collapsed_does_not_pass_for_noise(metric, wrong, judge):
    def runs(counts):
        return [Predictions(*right_in(1000 - count, 1000)) for count in counts]

    gate = f"{metric}: {{max_regression: 0, if_unsure: pass}}"
    assert not judge(gate, runs(wrong), baseline=runs([98, 99, 100, 101, 102])).passed
    # A baseline that collapsed as well excuses the loss, unless that is large: 270 errors against 180.
    beside_a_collapse = judge(gate, runs(wrong), baseline=runs([98, 99, 100, 101, 500]))
    assert beside_a_collapse.passed == (np.mean(wrong) < 1.5 * 179.6)


def test_a_micro_average_pools_the_scores_of_a_class_that_no_row_has():
    random = np.random.default_rng(0)
    truth, scores = random.integers(3, size=60), random.dirichlet(np.ones(4), size=60)
    result = evaluate(truth, y_score=scores, labels=range(4), average="micro")
    expected = sk.roc_auc_score(np.eye(4)[truth].ravel(), scores.ravel())
    assert result.metrics["auc"].value == pytest.approx(expected)
