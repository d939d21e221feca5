"""A host with PRODEN's traps: parsing and loading at import, and a folder called datasets."""

import argparse
import logging
import os
import random
import sys

import numpy as np
import torch
from datasets.mnist import mnist
from utils.utils_loss import partial_loss

parser = argparse.ArgumentParser()
parser.add_argument("-seed", type=int)
parser.add_argument("-workers", type=int, default=0)
options = parser.parse_args()
logging.basicConfig(level=logging.DEBUG)
if options.seed is not None:
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(options.seed)

train_set = mnist("data")
test_set = mnist("data", train_or_not=False)

if __name__ == "__main__":
    context = "spawn" if options.workers else None
    loader = torch.utils.data.DataLoader(
        train_set, len(train_set), num_workers=options.workers, multiprocessing_context=context
    )
    partial_loss(
        next(iter(loader)),
        test_sets=test_set.train_final_labels.tolist(),
        argv=sys.argv[1:],
        logging=[logging.root.level, len(logging.root.handlers), logging.root.manager.disable],
        environment={k: v for k, v in os.environ.items() if not k.startswith("CLSP")},
        datasets=list(sys.modules["datasets"].__path__),
    )
