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
