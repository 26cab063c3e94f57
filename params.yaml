# Every setting of `dvc repro`. docs/pipeline.md describes them.

seed: 2021

theory:
  file: data/theory.txt # CAMB's spectrum of the cosmology below, or your own table of D_l
  cosmology: # Planck 2018's best fit
    ombh2: 0.022383
    omch2: 0.12011
    h: 0.6732
    tau: 0.0543
    ns: 0.96605
    ln_10_10_as: 3.0448

masks: # what data/masks/kp2.fits and data/masks/planck_t.fits hold
  source: stand_in # or official, which downloads 1.6 GB
  nside: 16

surveys: # to add one, copy a block, rename it, and give the path of your mask
  kp2:
    setup:
      mask: data/masks/kp2.fits
      nside: 16
      fwhm_arcmin: 540
      noise_uk_arcmin: 0
      lmax: 32
      sky_lmax: 32
    network: spectrum_net
  planck_t:
    setup:
      mask: data/masks/planck_t.fits
      nside: 16
      fwhm_arcmin: 540
      noise_uk_arcmin: 0
      lmax: 32
      sky_lmax: 32
    network: spectrum_net
  kp2_noisy:
    setup:
      mask: data/masks/kp2.fits
      nside: 16
      fwhm_arcmin: 540
      noise_uk_arcmin: 220 # 1 uK a pixel
      lmax: 32
      sky_lmax: 64
    network: map_net
  wmap:
    setup:
      mask: data/masks/kq85.fits
      nside: 32
      fwhm_arcmin: 21
      noise_uk_arcmin: 440 # 4 uK a pixel
      lmax: 32
      sky_lmax: 128
    network: map_net

skies:
  train: 100000
  validation: 10000
  test: 10000

prior: # the spread of ln C_l among each network's training skies
  spectrum_net: null # as in the paper, all have the one theory
  map_net:
    amplitude_sigma: 0.2
    multipole_sigma: 0.5

search:
  spectrum_net:
    survey: kp2
    grid:
      depth: [1, 2]
      width: [256, 1024]
      length_scale: [0.1]
      learning_rate: [0.001, 0.003]
      schedule: [cosine]
      paper_recipe: true # add the paper's own settings as a point
      skies: 50000
      epochs: 1
  map_net:
    survey: kp2_noisy
    grid:
      depth: [2]
      width: [256]
      length_scale: [0.1]
      learning_rate: [0.001, 0.003]
      schedule: [cosine]
      paper_recipe: false
      skies: 50000
      epochs: 2

train: # null takes the value of the search's best point
  spectrum_net:
    depth: 2
    width: 1024
    length_scale: null
    learning_rate: null
    schedule: null
    whiten: null
    linear_path: null
    initial_dropout: 0.1
    epochs: 3
    batch_size: 256
    calibrate: false
    passes: 200
  map_net:
    depth: 2
    width: 256
    length_scale: null
    learning_rate: null
    schedule: null
    whiten: null
    linear_path: null
    initial_dropout: 0.1
    epochs: 4
    batch_size: 256
    calibrate: true
    passes: 16

evaluate:
  bin_start: 21 # the paper's bins: single multipoles below this one,
  bin_width: 2 # and this wide from it on
  response_skies: 500 # skies that are observed before and after a change of spectrum
  response_change: 0.3 # the spectrum is raised and lowered by this fraction

quadratic: # the experiments of Anderes and Guinness's talk; docs/quadratic.md has the keys
  lensing: # 17 degrees square
    kind: lensing
    pixels: 1024
    pixel_arcmin: 1
    noise_uk_arcmin: 10
    fwhm_arcmin: 1.5
    lmin: 2
    lmax: 3000
  orders: # all-order against truncated lensing
    kind: orders
    pixels: 256
    pixel_arcmin: 2
    noise_uk_arcmin: 1
    fwhm_arcmin: 1
    lmin: 2
    lmax: 4000
    draws: 48
  e1: # a smoothness that varies
    kind: field
    draws: 100
    modes: 25
    model:
      shape: [10000]
      extent: [10]
      kmin: 1
      spectrum: {nu: 2, rho: 0.05}
      potentials:
        - modulation: {kind: transport, target: {nu: 2.1, rho: 0.05}, t0: 1.5}
          xi: gradient
          prior: {nu: 5, rho: 1.5, sigma: 0.37995444} # 15 / (2 pi)^2
  e2: # the same potential, acting seven times as strongly
    kind: field
    draws: 100
    modes: 25
    model:
      shape: [10000]
      extent: [10]
      kmin: 1
      spectrum: {nu: 2, rho: 0.05}
      potentials:
        - modulation: {kind: transport, target: {nu: 2.1, rho: 0.05}, t0: 0.21428571}
          xi: gradient
          prior: {nu: 5, rho: 1.5, sigma: 0.37995444}
  e3: # a curl potential; the ranges are 0.015, 0.014 and 0.15 of the period
    kind: field
    draws: 1
    modes: 25
    model:
      shape: [400, 400]
      extent: [6.283185307179586, 6.283185307179586]
      kmin: 1
      kmax: 179.999 # just under 0.9 of the Nyquist frequency
      spectrum: {nu: 1.5, rho: 0.09424778}
      potentials:
        - modulation: {kind: transport, target: {nu: 1.7, rho: 0.087964594}, t0: 1.5}
          xi: curl
          prior: {nu: 5, rho: 0.9424778, sigma: 0.5}
  e4: # a warp, and its twin without local invariance
    kind: twin
    modes: 199
    model:
      shape: [4096]
      extent: [6.283185307179586]
      kmin: 1
      marginal: false
      spectrum: {nu: 2, rho: 0.025}
      potentials:
        - modulation: {kind: warp}
          xi: scalar
          prior: {nu: 3, rho: 0.62831853, sigma: 0.03}
