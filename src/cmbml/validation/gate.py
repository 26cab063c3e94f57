"""The Great Expectations gate on a data set's summary, and its Data Docs."""

from pathlib import Path
from typing import Any

import great_expectations as gx
import numpy as np
import pandas as pd
from great_expectations.expectations.core.expect_column_values_to_be_between import (
    ExpectColumnValuesToBeBetween,
)
from great_expectations.expectations.row_conditions import Column

from cmbml.validation.summary import CHECKS

# Honest skies pass a thousand such tests, more than a survey has, 499,999 times in 500,000.
MAX_DEVIATION = 6.0
_OFF_SCALE = 40.0  # double precision holds no probability as small as this many σ


def judge(summary: pd.DataFrame, name: str, docs: Path) -> list[str]:
    """Check the table from `summarise`, write Data Docs to `docs`, and describe what failed."""
    # The range check would skip a NaN.
    values = np.nan_to_num(summary["value"], nan=_OFF_SCALE, posinf=_OFF_SCALE, neginf=-_OFF_SCALE)
    summary = summary.assign(value=values.round(2))
    context = _context(docs)
    asset = context.data_sources.add_pandas("simulations").add_dataframe_asset(name)
    expectations = [_expectation(check) for check in summary["check"].unique()]
    definition = gx.ValidationDefinition(
        name=name,
        data=asset.add_batch_definition_whole_dataframe("summary"),
        suite=context.suites.add(gx.ExpectationSuite(name, expectations=expectations)),
    )
    outcome = context.validation_definitions.add(definition).run(
        batch_parameters={"dataframe": summary},
        result_format={
            "result_format": "SUMMARY",
            "unexpected_index_column_names": ["family", "split", "ell"],
        },
    )
    context.build_data_docs()
    failed = [r.expectation_config.meta["check"] for r in outcome.results if not r.success]
    return [_describe(summary[summary["check"] == check]) for check in CHECKS if check in failed]


def _context(docs: Path) -> Any:
    context: Any = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    for site in list(context.get_site_names()):
        context.delete_data_docs_site(site)
    backend = {"class_name": "TupleFilesystemStoreBackend", "base_directory": str(docs.resolve())}
    site_config: Any = {
        "class_name": "SiteBuilder",
        "site_index_builder": {"class_name": "DefaultSiteIndexBuilder"},
        "store_backend": backend,
    }
    context.add_data_docs_site("docs", site_config)
    return context


def _expectation(check: str) -> Any:
    limit = 0 if check == "overlap" else MAX_DEVIATION
    return ExpectColumnValuesToBeBetween(
        column="value",
        min_value=-limit,
        max_value=limit,
        row_condition=Column("check") == check,
        description=f"{check}: {CHECKS[check]}" + (f", within {limit:g} σ" if limit else ""),
        meta={"check": check},
    )


def _describe(rows: pd.DataFrame) -> str:
    worst = rows.loc[rows["value"].abs().idxmax()]
    check, value = worst["check"], worst["value"]
    size = f"{value:.0f} repeats" if check == "overlap" else f"{value:+.0f} σ at ℓ = {worst['ell']}"
    return f"{check} ({size} in the {worst['family']} {worst['split']} skies)"
