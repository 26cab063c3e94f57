# Each stage lists the files, code and parameters that it reads; tests/pipeline/test_declared.py
# holds the lists to that. Code that cannot change a result, such as the command line, is left out.
# PYTHONPATH makes the code that DVC hashes the code that runs, also in a queued experiment's copy.

stages:
  check:
    desc: Refuse a bad parameter. Every other stage comes after this one, whose output is constant.
    cmd: PYTHONPATH=src cmbml stage check
    deps:
      - src/cmbml/pipeline/check.py
    params:
      - params.yaml:
    outs:
      - data/checked.txt

  theory:
    cmd: PYTHONPATH=src cmbml stage theory
    deps:
      - data/checked.txt
      - src/cmbml/pipeline/theory.py
    params:
      - theory.cosmology
    outs:
      - data/theory.txt

  masks:
    cmd: PYTHONPATH=src cmbml stage masks
    deps:
      - data/checked.txt
      - src/cmbml/pipeline/masks.py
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
        - src/cmbml/pipeline/setup.py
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
        - src/cmbml/pipeline/simulate.py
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
        - src/cmbml/pipeline/validate.py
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
        - src/cmbml/pipeline/search.py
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
        - src/cmbml/pipeline/train.py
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
        - src/cmbml/pipeline/evaluate.py
      params:
        - evaluate
        - masks
        - surveys.${key}.setup
      outs:
        - data/evaluation/${key}

  report:
    cmd: PYTHONPATH=src cmbml stage report
    deps:
      - data/evaluation
      - models/runs
      - models/search
      - src/cmbml/pipeline/report.py
    params:
      - surveys
    outs:
      - reports/page
    metrics:
      - reports/metrics.json:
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
