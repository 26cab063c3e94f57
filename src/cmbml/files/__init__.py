"""Reading and writing maps, spectra, data sets, model folders and results."""
