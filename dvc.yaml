# Each stage lists the files, code and parameters that it reads; tests/pipeline/test_declared.py
# holds the lists to that. Code that cannot change a result, such as the command line, is left out.
# PYTHONPATH makes the code that DVC hashes the code that runs, also in a queued experiment's copy.

stages:
  check:
    desc: Refuse a bad parameter. Every other stage comes after this one, whose output is constant.
    cmd: PYTHONPATH=src cmbml stage check
    deps:
      - src/cmbml/conventions.py
      - src/cmbml/data
      - src/cmbml/evaluation/settings.py
      - src/cmbml/network/examples.py
      - src/cmbml/network/search.py
      - src/cmbml/network/settings.py
      - src/cmbml/pipeline/check.py
      - src/cmbml/pipeline/params.py
      - src/cmbml/pipeline/sections.py
      - src/cmbml/quadratic/coverage.py
      - src/cmbml/quadratic/description.py
      - src/cmbml/quadratic/estimator.py
      - src/cmbml/quadratic/experiments/settings.py
      - src/cmbml/quadratic/fill.py
      - src/cmbml/quadratic/grid.py
      - src/cmbml/quadratic/lensing.py
      - src/cmbml/quadratic/matern.py
      - src/cmbml/quadratic/model.py
      - src/cmbml/quadratic/patch.py
      - src/cmbml/quadratic/settings.py
      - src/cmbml/quadratic/simulate.py
      - src/cmbml/quadratic/spectra.py
      - src/cmbml/sky/beams.py
      - src/cmbml/sky/embedded.py
      - src/cmbml/sky/pixels.py
      - src/cmbml/sky/survey.py
      - src/cmbml/sky/theory.py
    params:
      - params.yaml:
    outs:
      - data/checked.txt

  theory:
    cmd: PYTHONPATH=src cmbml stage theory
    deps:
      - data/checked.txt
      - src/cmbml/data
      - src/cmbml/files/columns.py
      - src/cmbml/files/fits.py
      - src/cmbml/files/tables.py
      - src/cmbml/pipeline/params.py
      - src/cmbml/pipeline/sections.py
      - src/cmbml/pipeline/theory.py
      - src/cmbml/sky/embedded.py
      - src/cmbml/sky/theory.py
    params:
      - theory.cosmology
    outs:
      - data/theory.txt

  masks:
    cmd: PYTHONPATH=src cmbml stage masks
    deps:
      - data/checked.txt
      - src/cmbml/conventions.py
      - src/cmbml/data
      - src/cmbml/files/archive.py
      - src/cmbml/files/cache.py
      - src/cmbml/files/downloads.py
      - src/cmbml/files/fits.py
      - src/cmbml/files/maps.py
      - src/cmbml/files/surveys.py
      - src/cmbml/pipeline/masks.py
      - src/cmbml/pipeline/params.py
      - src/cmbml/pipeline/sections.py
      - src/cmbml/sky/beams.py
      - src/cmbml/sky/coupling.py
      - src/cmbml/sky/embedded.py
      - src/cmbml/sky/forms.py
      - src/cmbml/sky/harmonics.py
      - src/cmbml/sky/linear_model.py
      - src/cmbml/sky/masks.py
      - src/cmbml/sky/pixels.py
      - src/cmbml/sky/setup.py
      - src/cmbml/sky/survey.py
      - src/cmbml/sky/theory.py
    params:
      - masks
    outs:
      - data/masks/kp2.fits
      - data/masks/planck_t.fits
      - data/masks/kq85.fits

  setup:
    foreach: ${surveys}
    do:
      cmd: PYTHONPATH=src cmbml stage setup ${key}
      deps:
        - data/checked.txt
        - ${theory.file}
        - ${item.setup.mask}
        - src/cmbml/conventions.py
        - src/cmbml/data
        - src/cmbml/files/archive.py
        - src/cmbml/files/columns.py
        - src/cmbml/files/fits.py
        - src/cmbml/files/maps.py
        - src/cmbml/files/surveys.py
        - src/cmbml/files/tables.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/pipeline/setup.py
        - src/cmbml/sky/beams.py
        - src/cmbml/sky/coupling.py
        - src/cmbml/sky/embedded.py
        - src/cmbml/sky/forms.py
        - src/cmbml/sky/harmonics.py
        - src/cmbml/sky/linear_model.py
        - src/cmbml/sky/masks.py
        - src/cmbml/sky/pixels.py
        - src/cmbml/sky/setup.py
        - src/cmbml/sky/survey.py
        - src/cmbml/sky/theory.py
        - src/cmbml/validation/contracts.py
      params:
        - theory.file
        - surveys.${key}.setup
      outs:
        - data/surveys/${key}.npz

  simulate:
    foreach: ${surveys}
    do:
      cmd: PYTHONPATH=src cmbml stage simulate ${key}
      deps:
        - data/surveys/${key}.npz
        - src/cmbml/data
        - src/cmbml/estimators/map_features.py
        - src/cmbml/files/archive.py
        - src/cmbml/files/datasets.py
        - src/cmbml/files/surveys.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/pipeline/simulate.py
        - src/cmbml/sky/beams.py
        - src/cmbml/sky/coupling.py
        - src/cmbml/sky/embedded.py
        - src/cmbml/sky/forms.py
        - src/cmbml/sky/gaussian.py
        - src/cmbml/sky/harmonics.py
        - src/cmbml/sky/linear_model.py
        - src/cmbml/sky/mirrors.py
        - src/cmbml/sky/observation.py
        - src/cmbml/sky/pixels.py
        - src/cmbml/sky/prior.py
        - src/cmbml/sky/refilter.py
        - src/cmbml/sky/setup.py
        - src/cmbml/sky/simulate.py
        - src/cmbml/sky/survey.py
        - src/cmbml/sky/theory.py
        - src/cmbml/sky/transform.py
      params:
        - seed
        - skies
        - surveys.${key}.network
        - prior.${item.network}
      outs:
        - data/skies/${key}

  validate:
    foreach: ${surveys}
    do:
      desc: The gate. Its verdict is constant, so running it again retrains nothing.
      cmd: PYTHONPATH=src cmbml stage validate ${key}
      deps:
        - data/surveys/${key}.npz
        - data/skies/${key}
        - src/cmbml/data
        - src/cmbml/estimators/map_features.py
        - src/cmbml/files/archive.py
        - src/cmbml/files/datasets.py
        - src/cmbml/files/surveys.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/pipeline/validate.py
        - src/cmbml/sky/beams.py
        - src/cmbml/sky/coupling.py
        - src/cmbml/sky/embedded.py
        - src/cmbml/sky/forms.py
        - src/cmbml/sky/gaussian.py
        - src/cmbml/sky/harmonics.py
        - src/cmbml/sky/linear_model.py
        - src/cmbml/sky/mirrors.py
        - src/cmbml/sky/observation.py
        - src/cmbml/sky/pixels.py
        - src/cmbml/sky/prior.py
        - src/cmbml/sky/refilter.py
        - src/cmbml/sky/setup.py
        - src/cmbml/sky/simulate.py
        - src/cmbml/sky/survey.py
        - src/cmbml/sky/theory.py
        - src/cmbml/sky/transform.py
        - src/cmbml/validation
      outs:
        - data/validated/${key}.txt
        - reports/validation/${key}

  search:
    foreach: ${search}
    do:
      cmd: PYTHONPATH=src cmbml stage search ${key}
      deps:
        - data/checked.txt
        - data/validated/${item.survey}.txt
        - data/surveys/${item.survey}.npz
        - data/skies/${item.survey}
        - src/cmbml/data
        - src/cmbml/estimators/base.py
        - src/cmbml/estimators/map_features.py
        - src/cmbml/estimators/networks.py
        - src/cmbml/files/archive.py
        - src/cmbml/files/datasets.py
        - src/cmbml/files/runs.py
        - src/cmbml/files/surveys.py
        - src/cmbml/network
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/search.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/sky/beams.py
        - src/cmbml/sky/coupling.py
        - src/cmbml/sky/embedded.py
        - src/cmbml/sky/forms.py
        - src/cmbml/sky/gaussian.py
        - src/cmbml/sky/harmonics.py
        - src/cmbml/sky/linear_model.py
        - src/cmbml/sky/mirrors.py
        - src/cmbml/sky/observation.py
        - src/cmbml/sky/pixels.py
        - src/cmbml/sky/prior.py
        - src/cmbml/sky/refilter.py
        - src/cmbml/sky/setup.py
        - src/cmbml/sky/simulate.py
        - src/cmbml/sky/survey.py
        - src/cmbml/sky/theory.py
        - src/cmbml/sky/transform.py
        - src/cmbml/validation/contracts.py
      params:
        - seed
        - search.${key}.survey
        - search.${key}.grid
      outs:
        - models/search/${key}

  train:
    foreach: ${surveys}
    do:
      cmd: PYTHONPATH=src cmbml stage train ${key}
      deps:
        - data/validated/${key}.txt
        - data/surveys/${key}.npz
        - data/skies/${key}
        - models/search/${item.network}/best.json
        - src/cmbml/data
        - src/cmbml/estimators/base.py
        - src/cmbml/estimators/map_features.py
        - src/cmbml/estimators/network_scores.py
        - src/cmbml/estimators/networks.py
        - src/cmbml/estimators/scores.py
        - src/cmbml/files/archive.py
        - src/cmbml/files/datasets.py
        - src/cmbml/files/models.py
        - src/cmbml/files/runs.py
        - src/cmbml/files/surveys.py
        - src/cmbml/network/calibration.py
        - src/cmbml/network/domain.py
        - src/cmbml/network/examples.py
        - src/cmbml/network/layers.py
        - src/cmbml/network/prediction.py
        - src/cmbml/network/settings.py
        - src/cmbml/network/training.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/pipeline/train.py
        - src/cmbml/sky/beams.py
        - src/cmbml/sky/coupling.py
        - src/cmbml/sky/embedded.py
        - src/cmbml/sky/forms.py
        - src/cmbml/sky/gaussian.py
        - src/cmbml/sky/harmonics.py
        - src/cmbml/sky/linear_model.py
        - src/cmbml/sky/mirrors.py
        - src/cmbml/sky/observation.py
        - src/cmbml/sky/pixels.py
        - src/cmbml/sky/prior.py
        - src/cmbml/sky/refilter.py
        - src/cmbml/sky/setup.py
        - src/cmbml/sky/simulate.py
        - src/cmbml/sky/survey.py
        - src/cmbml/sky/theory.py
        - src/cmbml/sky/transform.py
        - src/cmbml/validation/contracts.py
      params:
        - seed
        - surveys.${key}.network
        - train.${item.network}
      outs:
        - models/${key}
        - models/runs/${key}

  evaluate:
    foreach: ${surveys}
    do:
      cmd: PYTHONPATH=src cmbml stage evaluate ${key}
      deps:
        - data/skies/${key}
        - models/${key}
        - src/cmbml/data
        - src/cmbml/estimators/base.py
        - src/cmbml/estimators/classical.py
        - src/cmbml/estimators/gibbs.py
        - src/cmbml/estimators/goodness.py
        - src/cmbml/estimators/linear.py
        - src/cmbml/estimators/map_features.py
        - src/cmbml/estimators/master.py
        - src/cmbml/estimators/networks.py
        - src/cmbml/estimators/qml.py
        - src/cmbml/estimators/scores.py
        - src/cmbml/estimators/unbiased.py
        - src/cmbml/estimators/wiener.py
        - src/cmbml/evaluation
        - src/cmbml/files/archive.py
        - src/cmbml/files/datasets.py
        - src/cmbml/files/evaluations.py
        - src/cmbml/files/models.py
        - src/cmbml/files/runs.py
        - src/cmbml/files/surveys.py
        - src/cmbml/network/calibration.py
        - src/cmbml/network/domain.py
        - src/cmbml/network/examples.py
        - src/cmbml/network/prediction.py
        - src/cmbml/network/settings.py
        - src/cmbml/pipeline/evaluate.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/report/axes.py
        - src/cmbml/report/comparison.py
        - src/cmbml/report/style.py
        - src/cmbml/sky
        - src/cmbml/validation/contracts.py
      params:
        - evaluate
        - masks
        - surveys.${key}.setup
      outs:
        - data/evaluation/${key}

  quadratic:
    foreach: ${quadratic}
    do:
      cmd: PYTHONPATH=src cmbml stage quadratic ${key}
      deps:
        - data/checked.txt
        - src/cmbml/conventions.py
        - src/cmbml/data
        - src/cmbml/files/archive.py
        - src/cmbml/files/experiments.py
        - src/cmbml/files/runs.py
        - src/cmbml/pipeline/params.py
        - src/cmbml/pipeline/quadratic.py
        - src/cmbml/pipeline/sections.py
        - src/cmbml/quadratic
        - src/cmbml/report/experiment_figures.py
        - src/cmbml/report/potentials.py
        - src/cmbml/report/sections.py
        - src/cmbml/report/style.py
        - src/cmbml/sky/embedded.py
      params:
        - seed
        - quadratic.${key}
      outs:
        - data/quadratic/${key}

  report:
    cmd: PYTHONPATH=src cmbml stage report
    deps:
      - data/evaluation
      - data/quadratic
      - models/runs
      - models/search
      - src/cmbml/data
      - src/cmbml/estimators/base.py
      - src/cmbml/estimators/scores.py
      - src/cmbml/evaluation/results.py
      - src/cmbml/files/archive.py
      - src/cmbml/files/evaluations.py
      - src/cmbml/files/experiments.py
      - src/cmbml/files/runs.py
      - src/cmbml/pipeline/params.py
      - src/cmbml/pipeline/report.py
      - src/cmbml/pipeline/sections.py
      - src/cmbml/report/axes.py
      - src/cmbml/report/claims.py
      - src/cmbml/report/comparison.py
      - src/cmbml/report/dvc_files.py
      - src/cmbml/report/experiment_figures.py
      - src/cmbml/report/experiments.py
      - src/cmbml/report/page.py
      - src/cmbml/report/paper_figures.py
      - src/cmbml/report/potentials.py
      - src/cmbml/report/real_sky.py
      - src/cmbml/report/reproduction.py
      - src/cmbml/report/sections.py
      - src/cmbml/report/spectrum.py
      - src/cmbml/report/style.py
      - src/cmbml/report/summary.py
      - src/cmbml/report/templates
      - src/cmbml/report/training.py
      - src/cmbml/result.py
      - src/cmbml/sky/beams.py
      - src/cmbml/sky/coupling.py
      - src/cmbml/sky/embedded.py
      - src/cmbml/sky/forms.py
      - src/cmbml/sky/harmonics.py
      - src/cmbml/sky/linear_model.py
      - src/cmbml/sky/observation.py
      - src/cmbml/sky/pixels.py
      - src/cmbml/sky/setup.py
      - src/cmbml/sky/survey.py
      - src/cmbml/sky/theory.py
      - src/cmbml/sky/transform.py
    params:
      - surveys
      - quadratic
    outs:
      - reports/page
    metrics:
      - reports/metrics.json:
          cache: false
      - reports/quadratic.json:
          cache: false
    plots:
      - reports/figures:
          cache: false
      - reports/plots:
          cache: false

  publish:
    desc: Log every run and register every model. DVC cannot see the store, so this always runs.
    cmd: cmbml publish --if-reachable
    always_changed: true
    deps:
      - reports/page

plots:
  - Error:
      template: reports/plots/template.json
      x: ell
      y:
        reports/plots/by_ell.csv: error_cv
      x_label: Multipole
      y_label: Error [CV]
  - Bias:
      template: reports/plots/template.json
      x: ell
      y:
        reports/plots/by_ell.csv: bias_cv
      x_label: Multipole
      y_label: Mean residual [CV]
  - Coverage:
      template: reports/plots/template.json
      x: ell
      y:
        reports/plots/by_ell.csv: coverage_68
      x_label: Multipole
      y_label: Share of skies in the 68% interval
  - Response:
      template: reports/plots/template.json
      x: ell
      y:
        reports/plots/by_ell.csv: response_high
      x_label: Multipole
      y_label: Share of a raised spectrum recovered
  - Loss:
      template: reports/plots/template.json
      x: epoch
      y:
        reports/plots/loss.csv: loss
      x_label: Epoch
      y_label: Loss
