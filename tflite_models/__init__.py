"""The shipped network. Installed as `pytest_autovi.models`; README.md is its model card."""
