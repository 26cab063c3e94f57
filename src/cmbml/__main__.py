"""Run the command line as `python -m cmbml`."""

from cmbml.cli import main

main()
