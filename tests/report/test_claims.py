"""Every claim's test passes for a network as the paper describes it, and fails for its own flaw."""

from types import SimpleNamespace

import numpy as np
import pytest

from cmbml.evaluation.results import SurveyFacts
from cmbml.report.claims import CLAIMS, MASK_CLAIMS, Finding
from cmbml.report.reproduction import FAILS, HOLDS, UNTESTED, claims_section, verdict


def as_described(lmax=32, f_sky=0.85):
    ell = np.arange(2, lmax + 1)
    ones, identity = np.ones(len(ell)), np.eye(len(ell))
    net = SimpleNamespace(
        scores={"error_cv": 0.4},
        by_ell={
            "error_cv": 0.4 * ones,
            "covariance_cv": identity.copy(),
            "draw_spread_cv": ones.copy(),
            "aleatoric_cv": ell / 40,
            "negative_share": 0 * ones,
        },
        binned={
            "mean": 1000 * ones,
            "covariance": identity + 0.01,
            "difference": np.where(ell == 16, 3.2, 1.0),
            "difference_sem": ones,
        },
    )
    master = SimpleNamespace(by_ell={"error_cv": ones}, binned={"covariance": 2 * identity + 0.05})
    sky = {"nside": 16, "sky_lmax": lmax, "noise_uk_arcmin": 0, "is_ideal": True, "transfer": ones}
    spectra = {"ell": ell, "theory_dl": 1000 * ones, "cv_dl": 100 * ones}
    survey = SurveyFacts("a", stand_in=False, f_sky=f_sky, mask=np.ones(12), **sky, **spectra)
    return SimpleNamespace(
        survey=survey,
        n_skies=10_000,
        truth={"ell": ell, "theory": 1000 * ones, "cv": 100 * ones},
        net=net,
        results={"master": master},
    )


def failing(evaluation):
    return [claim.words for claim in CLAIMS if not claim.judge(evaluation).holds]


def test_the_network_that_the_paper_describes_passes_every_test():
    assert failing(as_described()) == []


@pytest.mark.parametrize(
    ("words", "block", "name", "where", "value"),
    [
        ("below 3σ", "binned", "difference", 3, -3.1),
        ("below 3σ", "binned", "difference", 14, 4.1),
        ("“traces” the theory", "binned", "mean", 0, 995),
        ("trace the cosmic variance", "by_ell", "covariance_cv", (30, 30), 0.85**2),
        ("generously", "by_ell", "draw_spread_cv", 30, 1.15),
        ("very precise", "by_ell", "error_cv", slice(9), 0.55),
        ("aleatoric", "by_ell", "aleatoric_cv", slice(19, None), 0.1),
        ("negative", "by_ell", "negative_share", 0, 1e-4),
        ("absent", "binned", "covariance", (21, 22), -0.11),
        ("about 19%", "binned", "covariance", (23, 25), 0.21),
        ("lower covariances", "binned", "covariance", (4, 4), 2.1),
        ("lesser uncertainties", "by_ell", "error_cv", 30, 1.01),
        ("low-high", "binned", "covariance", (slice(9), slice(19, None)), -0.06),
    ],
)
def test_one_flaw_fails_its_own_claim_and_no_other(words, block, name, where, value):
    evaluation = as_described()
    getattr(evaluation.net, block)[name][where] = value
    (failed,) = failing(evaluation)
    assert words in failed


def test_masks_are_compared_in_the_order_of_their_sky_fractions():
    less_sky, more_sky = as_described(f_sky=0.85), as_described(f_sky=0.88)
    less_sky.net.binned["covariance"][25, 26] = 0.19
    assert [row[-1] for row in claims_section([more_sky, less_sky]).parts[-1].rows] == [HOLDS] * 2
    more_sky.net.scores["error_cv"] = 0.35
    assert not any(claim.judge(more_sky, less_sky).holds for claim in MASK_CLAIMS)


def test_masks_are_not_compared_between_surveys_that_differ_otherwise():
    section = claims_section([as_described(), as_described(lmax=30, f_sky=0.7)])
    assert [table.caption for table in section.parts[1:]] == ["Claims about each mask."]


def test_claims_about_missing_multipoles_are_not_judged():
    summary, table = claims_section([as_described(lmax=12)]).parts
    assert [row[-1] for row in table.rows].count(UNTESTED) == 3
    assert "Of 9 that apply, 9 pass and 0 do not" in summary


def test_a_claim_must_hold_on_every_survey_that_tests_it():
    yes, no = Finding("", holds=True), Finding("", holds=False)
    assert [verdict(f) for f in ([yes, None], [yes, no], [None])] == [HOLDS, FAILS, UNTESTED]
