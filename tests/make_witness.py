"""Run the whole protocol on data that comes with scikit-learn.

The stored reproduction needs data files. This run does not, so a test can always tell
when the code has stopped giving what it gave. Make both at the same time.
"""

import shutil
from pathlib import Path

from sklearn.datasets import load_breast_cancer

from mdep.experiments.designs import DataSet
from mdep.experiments.running import run_design
from mdep.paper.reproduction import papers_design

WITNESS = Path(__file__).with_name("witness")
DATA = DataSet("wdbc", *load_breast_cancer(return_X_y=True))
DESIGN = papers_design([DATA.name], 1, network_tasks=[DATA.name])

if __name__ == "__main__":
    shutil.rmtree(WITNESS, ignore_errors=True)
    run_design(DESIGN, {DATA.name: DATA}, WITNESS, None, True)
