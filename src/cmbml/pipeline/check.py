"""The first stage: refuse a bad or unknown parameter, of whichever stage, before any work."""

from pathlib import Path
from typing import get_args

import numpy as np

from cmbml.files.atomic import atomic
from cmbml.network.settings import Settings
from cmbml.pipeline import paths
from cmbml.pipeline.params import Params, naming, refusal
from cmbml.pipeline.sections import Network
from cmbml.sky.survey import check_limits, make_survey

_PLAIN_BLOCKS = ("seed", "masks", "skies", "evaluate")
_NETWORK_BLOCKS = ("prior", "search", "train")
_RESERVED_NAMES = ("runs", "search")  # these folders lie beside the surveys' models


def run(params: Params) -> None:
    """Check everything, and write the file that the other stages wait for."""
    check_params(params)
    with atomic(paths.CHECKED) as draft:
        draft.write_text("The parameters are valid.\n")


def check_params(params: Params) -> None:
    """Raise `InputError`, naming the key, unless every parameter is known and usable."""
    params.refuse_unknown("", (*_PLAIN_BLOCKS, "theory", "surveys", "quadratic", *_NETWORK_BLOCKS))
    params.refuse_unknown("theory", ("file", "cosmology"))
    for block in (*_PLAIN_BLOCKS, "cosmology"):
        getattr(params, block)
    _check_file("theory.file", params.theory_file)
    if not params.surveys:
        raise refusal("surveys", "is empty")
    for survey in params.surveys:
        _check_survey(params, survey)
    _check_networks(params)
    if not params.experiments:
        raise refusal("quadratic", "is empty; keep at least one experiment")
    for experiment in params.experiments:
        params.experiment(experiment)


def _check_file(key: str, path: Path) -> None:
    if path not in (paths.THEORY, *paths.MASKS.values()) and not path.is_file():
        raise refusal(key, f"there is no file {path}")


def _check_survey(params: Params, survey: str) -> None:
    key = f"surveys.{survey}"
    if survey in _RESERVED_NAMES:
        raise refusal(key, f"the name is taken by {paths.model(survey)}; choose another")
    params.refuse_unknown(key, ("setup", "network"))
    setup = params.setup(survey)
    _check_file(f"{key}.setup.mask", setup.mask)
    with naming(f"{key}.setup.nside"):
        check_limits(setup.nside)
    with naming(f"{key}.setup.lmax"):
        check_limits(setup.nside, setup.lmax)
    whole_sky = np.broadcast_to(1.0, 12 * setup.nside**2)
    with naming(f"{key}.setup.fwhm_arcmin"):
        make_survey(whole_sky, fwhm_arcmin=setup.fwhm_arcmin, lmax=setup.lmax)
    with naming(f"{key}.setup.sky_lmax"):
        make_survey(whole_sky, lmax=setup.lmax, sky_lmax=setup.sky_lmax)


def _check_networks(params: Params) -> None:
    networks = {survey: params.network(survey) for survey in params.surveys}
    for block in _NETWORK_BLOCKS:
        params.refuse_unknown(block, get_args(Network))

    def needed(block: str) -> list[str]:
        return list(dict.fromkeys([*networks.values(), *params.read(block, dict)]))

    for network in needed("prior"):
        params.prior(network)
    for network in needed("train"):
        params.training(network, Settings())
    for network in needed("search"):
        key, survey = f"search.{network}", params.search_survey(network)
        params.refuse_unknown(key, ("survey", "grid"))
        params.grid(network)
        if networks.get(survey) != network:
            raise refusal(
                f"{key}.survey",
                f"{survey} is not a survey that trains {network}; name one, or remove {key}",
            )
