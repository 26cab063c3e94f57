"""The report's sections on Chanda & Saha (2021): its claims, and its figures."""

from collections.abc import Sequence

from cmbml.evaluation.results import Evaluation
from cmbml.report import paper_figures as figures
from cmbml.report.claims import CLAIMS, MASK_CLAIMS, Finding
from cmbml.report.sections import Part, Plot, Section, Table

PAPER_TEST_SKIES = 10_000
HOLDS, FAILS, UNTESTED = "Reproduced", "Not reproduced", "Not testable here"


def verdict(findings: Sequence[Finding | None]) -> str:
    """Judge a claim, which must hold on every survey on which it can be tested."""
    outcomes = [finding.holds for finding in findings if finding]
    if not outcomes:
        return UNTESTED
    return HOLDS if all(outcomes) else FAILS


def claims_section(evaluations: Sequence[Evaluation]) -> Section:
    """Set the paper's claims against ideal surveys that have its network, as its own do."""
    rows = []
    for claim in CLAIMS:
        findings = [claim.judge(evaluation) for evaluation in evaluations]
        rows.append([claim.words, claim.test, *map(_cell, findings), verdict(findings)])
    header = ["The paper", "Test", *(e.survey.title for e in evaluations), "Verdict"]
    tables = [_marking_failures("Claims about each mask.", header, rows)]
    alike = [e for e in evaluations if e.survey.differs_only_in_mask(evaluations[0].survey)]
    by_sky = sorted(alike, key=lambda evaluation: evaluation.survey.f_sky)
    if by_sky[0].survey.f_sky < by_sky[-1].survey.f_sky:
        tables.append(_mask_claims(by_sky[0], by_sky[-1]))
    verdicts = [row[-1] for table in tables for row in table.rows]
    summary = (
        "Chanda and Saha, “An unbiased estimator of the full-sky CMB angular power spectrum at "
        "large scales using neural networks”. Each test was fixed from the paper's words before "
        f"these networks were scored. Of {len(verdicts) - verdicts.count(UNTESTED)} that apply, "
        f"{verdicts.count(HOLDS)} pass and {verdicts.count(FAILS)} do not; those are highlighted. "
        "The verdicts are on spectrum_net as trained here, with the settings that the search chose."
    )
    if (n_skies := evaluations[0].n_skies) < PAPER_TEST_SKIES:
        summary += (
            f" The tests are meant for the paper's {PAPER_TEST_SKIES:,} test skies. With "
            f"{n_skies:,}, chance can decide a verdict."
        )
    return Section("The paper's claims", [summary, *tables])


def _mask_claims(less_sky: Evaluation, more_sky: Evaluation) -> Table:
    rows = []
    for claim in MASK_CLAIMS:
        finding = claim.judge(less_sky, more_sky)
        rows.append([claim.words, claim.test, _cell(finding), verdict([finding])])
    header = ["The paper", "Test", f"{less_sky.survey.name} and {more_sky.survey.name}", "Verdict"]
    return _marking_failures("Claims that compare the masks.", header, rows)


def _cell(finding: Finding | None) -> str:
    return f"{'✓' if finding.holds else '✗'} {finding.measured}" if finding else "–"


def _marking_failures(caption: str, header: list[str], rows: list[list[str]]) -> Table:
    return Table(caption, header, rows, [i for i, row in enumerate(rows) if row[-1] == FAILS])


def figures_section(evaluations: Sequence[Evaluation]) -> Section:
    """Draw the counterparts of the paper's Figures 2 to 11."""
    first = evaluations[0]
    linear_path = " Dashed arrows are a linear path, which the paper's network lacks."
    parts: list[Part] = [
        Plot(
            "paper_02_masks",
            figures.masks_figure(evaluations),
            "As Figure 2. The masks, in Galactic coordinates; grey is cut.",
        ),
        Plot(
            "paper_03_procedure",
            figures.procedure_figure(first),
            "As Figure 3. The first test sky, without noise, and its spectra as far as the "
            "sky is modelled. The masked spectrum "
            "is divided by the square of the beam and the pixel window, which blows up the power "
            "that the mask scatters to small scales.",
        ),
        Plot(
            "paper_04_network",
            figures.architecture_figure(first),
            "As Figure 4. The layers and their sizes. Each dense layer, both heads included, has "
            f"Concrete dropout on its input, and a prediction takes {first.network.passes} passes."
            + (linear_path if first.network.linear_path else ""),
        ),
        *(
            Plot(
                f"paper_05_examples_{evaluation.survey.name}",
                figures.examples_figure(evaluation),
                f"As Figures 5 and 6. The first test skies of {evaluation.survey.title}, binned, "
                "with the network's 1σ errors.",
            )
            for evaluation in evaluations
        ),
        Plot(
            "paper_07_statistics",
            figures.statistics_figure(evaluations),
            "As Figure 7. The mean and standard deviation over the test skies. A prediction is the "
            "mean of the passes, and spreads less than cosmic variance wherever the network falls "
            "back on its training spectrum. Open circles are single passes with the predicted "
            "noise added, which restores the spread but not the information.",
        ),
        Plot(
            "paper_08_differences",
            figures.differences_figure(evaluations),
            "As Figure 8. The mean difference in each bin, with its standard error (SEM).",
        ),
        Plot(
            "paper_09_correlation",
            figures.correlation_figure(evaluations),
            "As Figure 9. Correlations between the binned predictions, without the diagonal.",
        ),
        *(
            Plot(
                f"paper_10_covariance_{evaluation.survey.name}",
                figures.covariance_figure(evaluation),
                f"As Figures 10 and 11. The size of the covariances on {evaluation.survey.title}, "
                "binned, on one logarithmic scale.",
            )
            for evaluation in evaluations
        ),
    ]
    return Section("The paper's figures", parts)
