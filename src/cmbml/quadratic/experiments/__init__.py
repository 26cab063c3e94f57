"""The experiments of Anderes and Guinness's talk, which the pipeline runs."""
