"""These tests run in the environment that environment.yml describes."""

import os

os.environ["MODELC_VERIFY_EACH"] = "1"
os.environ["MODELC_POISON_ARENAS"] = "1"
os.environ["MPLBACKEND"] = "Agg"
