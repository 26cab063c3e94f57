import hashlib
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import healpy as hp
import numpy as np
import pytest

from cmbml.errors import InputError
from cmbml.files import downloads

PLANCK = [
    "I_STOKES",
    "Q_STOKES",
    "U_STOKES",
    "TMASK",
    "PMASK",
    "I_STOKES_INP",
    "Q_STOKES_INP",
    "U_STOKES_INP",
]
LAYOUTS = {"kp2": (["TEMPERATURE", "N_OBS"], "N_OBS"), "planck_t": (PLANCK, "TMASK")}
X, _, Z = hp.pix2vec(64, np.arange(12 * 64**2), nest=True)
MASK = np.abs(Z) > 0.15 + 0.1 * X


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """Point both masks at a loopback server, whose small files have the official layouts."""
    folder = tmp_path / "archive"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    served = {}
    for name, official in downloads.OFFICIAL_MASKS.items():
        names, mask_name = LAYOUTS[name]
        path = folder / f"{name}.fits"
        columns = [MASK * float(column == mask_name) for column in names]
        hp.write_map(path, columns, nest=True, coord="G", column_names=names, dtype=np.float32)
        algorithm = official.checksum.partition(":")[0]
        served[name] = replace(
            official,
            url=f"http://127.0.0.1:{server.server_port}/{path.name}",
            checksum=f"{algorithm}:{hashlib.new(algorithm, path.read_bytes()).hexdigest()}",
        )
    monkeypatch.setattr(downloads, "OFFICIAL_MASKS", served)
    monkeypatch.setenv("CMBML_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield folder
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_mask_is_fetched_once_degraded_and_rounded(archive, name, capsys):
    mask = downloads.official_mask(name, 16)
    assert "100%" in capsys.readouterr().err
    average = hp.ud_grade(MASK * 1.0, 16, order_in="NESTED", order_out="RING")
    assert set(mask) == {0, 1}
    np.testing.assert_array_equal(mask[average != 0.5], np.round(average[average != 0.5]))
    (archive / f"{name}.fits").unlink()
    np.testing.assert_array_equal(downloads.official_mask(name, 16), mask)


def test_a_truncated_download_is_an_error_and_is_not_kept(archive, tmp_path):
    path = archive / "kp2.fits"
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=r"kp2\.fits: its checksum is wrong"):
        downloads.official_mask("kp2", 16)
    assert not list((tmp_path / "cache" / "downloads").iterdir())
    path.write_bytes(whole)
    assert downloads.official_mask("kp2", 16).mean() == pytest.approx(0.85, abs=0.02)


def test_a_missing_file_or_name_is_an_error(archive):
    (archive / "kp2.fits").unlink()
    with pytest.raises(InputError, match=r"404.*put the file at"):
        downloads.official_mask("kp2", 16)
    with pytest.raises(InputError, match="only kp2, planck_t"):
        downloads.official_mask("kq85", 16)
