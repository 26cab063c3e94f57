"""The model registry: one version for each distinct model, and the alias `champion`."""

import re
import tempfile
from pathlib import Path
from typing import Any

from cmbml.errors import InputError
from cmbml.files.atomic import atomic
from cmbml.files.cache import cache_folder
from cmbml.files.models import CARD_FILE, read_card, read_model
from cmbml.files.runs import content_hash
from cmbml.tracking.champion import challenge, gate_failure
from cmbml.tracking.runs import CONTENT_TAG
from cmbml.tracking.store import Store, database_file, open_store

CHAMPION = "champion"

_VERDICT_TAG = "cmbml.verdict"
_GATED_SCORES = ("error_cv", "max_bias_reference_cv", "coverage_68")
_MODEL_URI = re.compile(r"models:/(?P<name>[^/@]+)(@(?P<alias>[\w-]+)|/(?P<version>[0-9]+))")


def register_model(store: Store, folder: Path, run_id: str | None) -> str | None:
    """Register a model folder and judge it. Return what happened, or None if that was done before.

    The name is ``cmbml-<folder's name>-<estimator>``. A version is judged once, so publishing
    again never undoes `promote`.
    """
    card = read_card(folder)
    name = re.sub(r"[^\w.-]", "_", f"cmbml-{folder.resolve().name}-{card.kind}")
    content = content_hash(folder / CARD_FILE)  # the card holds the other files' checksums
    query = f"name = '{name}' AND tags.`{CONTENT_TAG}` = '{content}'"
    found = store.client.search_model_versions(query)
    if found and _VERDICT_TAG in found[0].tags:
        return None
    if found:
        version = found[0]
    else:
        scores = {key: str(card.scores[key]) for key in _GATED_SCORES if key in card.scores}
        version = _create_version(store, folder, name, run_id, scores | {CONTENT_TAG: content})
    wins, verdict = _judge(store.client, version, folder)
    if wins:
        store.client.set_registered_model_alias(name, CHAMPION, version.version)
    store.client.set_model_version_tag(name, version.version, _VERDICT_TAG, verdict)
    return f"{name} version {version.version}: {verdict}"


def promote(name: str, number: int) -> None:
    """Make a version that passed the gates the champion, whatever the present one scores."""
    with _existing_store() as store:
        version = _lookup(store.client, name, str(number))
        if failure := gate_failure(_scores(version)):
            raise InputError(f"{name} version {number} cannot be champion: {failure}")
        store.client.set_registered_model_alias(name, CHAMPION, version.version)


def describe_versions() -> list[str]:
    """Return a line for each version of each model."""
    with _existing_store() as store:
        versions = store.client.search_model_versions("name LIKE 'cmbml-%'")
        champions = {name: _champion(store.client, name) for name in {v.name for v in versions}}
    return [
        f"{version.name} version {version.version}"
        + (f" @{CHAMPION}" if champions[version.name] == str(version.version) else "")
        + f", error {_scores(version).get('error_cv', float('nan')):.3f} CV"
        + f"; {version.tags.get(_VERDICT_TAG, 'not judged')}"
        for version in sorted(versions, key=lambda version: (version.name, int(version.version)))
    ]


def resolve_model(folder_or_uri: str | Path) -> Path:
    """Return a model's folder, given that or ``models:/NAME@ALIAS`` or ``models:/NAME/VERSION``.

    A registered model is downloaded once, into the cache. The code stored with it is not run.
    """
    text = str(folder_or_uri)
    if not text.startswith("models:"):
        return Path(text)
    match = _MODEL_URI.fullmatch(text)
    if not match:
        raise InputError(f"{text}: write models:/NAME@ALIAS or models:/NAME/VERSION")
    with _existing_store() as store:
        version = _lookup(store.client, match["name"], match["version"], match["alias"])
        return _download(store.client, version)


def _existing_store() -> Any:
    database = database_file()
    if database and not database.exists():
        raise InputError(
            f"there is no registry at {database}: run `cmbml publish` in the project's folder, "
            "or set MLFLOW_TRACKING_URI"
        )
    return open_store()


def _aliases(client: Any, name: str) -> dict[str, Any]:
    """Return a registered model's versions by alias."""
    from mlflow.exceptions import MlflowException

    try:
        return client.get_registered_model(name).aliases
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
    raise InputError(f"no model is registered as {name}: see `cmbml registry list`")


def _champion(client: Any, name: str) -> str | None:
    number = _aliases(client, name).get(CHAMPION)
    return str(number) if number else None


def _lookup(client: Any, name: str, number: str | None, alias: str | None = None) -> Any:
    aliases = _aliases(client, name)
    if number is None and alias not in aliases:
        raise InputError(f"no version of {name} is @{alias}: `cmbml registry list` says why")
    return client.get_model_version(name, number or str(aliases[str(alias)]))


def _scores(version: Any) -> dict[str, float]:
    return {key: float(version.tags[key]) for key in _GATED_SCORES if key in version.tags}


def _create_version(
    store: Store, folder: Path, name: str, run_id: str | None, tags: dict[str, str]
) -> Any:
    """Upload the model and only then register it, so that no version is ever incomplete."""
    from cmbml.tracking.serving import save_pyfunc

    client = store.client
    with tempfile.TemporaryDirectory() as scratch:
        save_pyfunc(folder, Path(scratch, "pyfunc"))
        logged = client.create_logged_model(store.experiment_id, name.replace(".", "_"), run_id)
        client.log_model_artifacts(logged.model_id, str(Path(scratch, "pyfunc")))
    client.finalize_logged_model(logged.model_id, "READY")
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    return client.create_model_version(
        name, logged.model_uri, run_id, tags, model_id=logged.model_id
    )


def _judge(client: Any, version: Any, folder: Path) -> tuple[bool, str]:
    if failure := gate_failure(_scores(version)):
        return False, f"not promoted: {failure}"
    holder = _champion(client, version.name)
    if holder in (None, str(version.version)):
        return True, "promoted: the first to pass the gates"
    champion = read_model(_download(client, client.get_model_version(version.name, holder)))
    wins, reason = challenge(champion, read_model(folder))
    return wins, f"{'promoted' if wins else 'not promoted'} over version {holder}: {reason}"


def _download(client: Any, version: Any) -> Path:
    from mlflow.artifacts import download_artifacts

    label, content = f"{version.name} version {version.version}", version.tags.get(CONTENT_TAG, "")
    if not re.fullmatch("[0-9a-f]{64}", content):
        raise InputError(f"{label} was not registered by `cmbml publish`")
    folder = cache_folder() / "models" / content
    if not folder.exists():
        source = client.get_model_version_download_uri(version.name, version.version)
        with atomic(folder) as draft:
            into = str(draft.with_name("download"))
            Path(download_artifacts(f"{source}/data/model", dst_path=into)).rename(draft)
            read_model(draft)
            if content_hash(draft / CARD_FILE) != content:
                raise InputError(f"the files of {label} are not those that were registered")
    return folder
