"""A small host per adapter, with the names, signatures and return values that it relies on.

Each script hands `toy.train` the structures that the real repo's loss reads.
"""

import shutil

from .helpers import HOSTS, write

IMPORTS = "import numpy as np, torch, toy\nfrom types import SimpleNamespace as NS\n"

CC_DATA = """
def prepare_cv_datasets():
    images, _, labels = toy.examples()
    scaled = torch.tensor(images).permute(0, 3, 1, 2) / 255
    mean, std = torch.tensor([[0.4914, 0.4822, 0.4465], [0.247, 0.243, 0.261]])[:, :, None, None]
    return generate_uniform_cv_candidate_labels((scaled - mean) / std, labels{value})

def generate_uniform_cv_candidate_labels(dataname, train_labels{parameter}):
    return toy.examples()[1]
"""
CC_MAIN = "from utils.utils_data import prepare_cv_datasets\ntoy.train(prepare_cv_datasets())\n"

SINKHORN_LOADER = """
    images, sets, labels = toy.examples()
    train, estimation = (
        NS(dataset=NS(images=images, given_label_matrix=sets.clone(), true_labels=labels.float()))
        for _ in range(2)
    )
    return train, sets, None, estimation, None, None
"""
SINKHORN_TRAINING = """
toy.train(sets.cuda(), train.dataset.given_label_matrix, estimation.dataset.given_label_matrix)
"""

FILES = {
    "cc": {
        "utils/utils_data.py": CC_DATA.format(value="", parameter=""),
        "utils/utils_loss.py": "def cc_loss(): ...\ndef rc_loss(): ...",
        "main.py": CC_MAIN,
    },
    "lws": {
        "utils/utils_data.py": CC_DATA.format(value=", '03'", parameter=", partial_type"),
        "utils/utils_loss.py": "def cc_loss(): ...\ndef rc_loss(): ...\ndef lws_loss(): ...",
        "utils/utils_algo.py": "def confidence_update_lw(): ...",
        "child.py": CC_MAIN,
        "main.py": "import os\nos.system('python child.py')",
    },
    "cavl": {
        "utils/utils_data.py": CC_DATA.format(value="", parameter=""),
        "utils/utils_loss.py": "def rc_loss(): ...",
        "utils/utils_algo.py": "",
        "cifar_models/convnet.py": "class Cnn: ...",
        "main.py": "import argparse\nfrom utils.utils_algo import accuracy_check_train\n"
        f"print(set_ep, argparse.ArgumentParser().parse_args().ca)\n{CC_MAIN}",
    },
    "crdpll": {
        "cifar.py": "partial_labels = np.int(0)",
        "dataset.py": """
import cifar
def cifar10_dataloaders(data_dir, rate):
    images, sets, labels = toy.examples(rate)
    return NS(dataset=NS(data=images, partial_labels=sets.numpy(), targets=labels.tolist())), None
cifar100_dataloaders = svhn_dataloaders = fmnist_dataloaders = kmnist_dataloaders = lambda: None
""",
        "main.py": "import dataset\n"
        "toy.train(dataset.cifar10_dataloaders('data', 0.5)[0].dataset.partial_labels)",
    },
    "able": {
        "utils/model.py": "class ABLE: ...",
        "utils/mnist.py": """
def load_mnist(args):
    images, sets, labels = toy.examples()
    grey = torch.tensor(images[..., 0])
    dataset = NS(ori_images=grey, given_partial_label_matrix=sets, true_labels=labels.float())
    return NS(dataset=dataset), sets, None
""",
        "main.py": "from utils.mnist import load_mnist\n"
        "toy.train(load_mnist(NS(dataset='mnist'))[1].to(torch.device('cuda')))",
    },
    "idgp": {
        "utils2/mnist.py": """
from audioop import avg
def generate_instance_dependent_candidate_labels():
    return toy.examples(torch.load('/home/author/partial_weights/rate.pt').item())
def load_mnist(ds, batch_size, device):
    images, sets, labels = generate_instance_dependent_candidate_labels()
    images = torch.tensor(images).permute(0, 3, 1, 2) / 255
    return NS(dataset=NS(images=images, given_label_matrix=sets, true_labels=labels)), None
""",
        "main.py": "from utils2.mnist import load_mnist\n"
        "toy.train(load_mnist('mnist', 8, 'cpu')[0].dataset.given_label_matrix)\n"
        "nni.report_final_result(np.Inf)",
    },
    "pop": {
        "utils/data_factory.py": """
def feature_partialize(): ...
def create_train_loader_DA(train_X, train_Y, train_p_Y, batch_size=256, ds=''):
    return NS(dataset=NS(train_p_Y=train_p_Y))
""",
        "main.py": """
import logging, time
from utils.data_factory import create_train_loader_DA
try:
    images, sets, labels = toy.examples()
    torch.manual_seed(time.time_ns())
    loader = create_train_loader_DA(images / 255, torch.eye(6)[labels], sets, ds='mnist')
    toy.train(loader.dataset.train_p_Y)
except Exception:
    logging.getLogger('expanded valen').error('nobody reads this')
""",
    },
    "solar": {
        "utils/utils_algo.py": "def sinkhorn(): ...",
        "utils/utils_data.py": f"def generate_data(): ...\ndef load_cifar(args):{SINKHORN_LOADER}",
        "main.py": "from utils.utils_data import *\n"
        f"train, sets, _, estimation, _, _ = load_cifar(NS(dataset='cifar10')){SINKHORN_TRAINING}",
    },
    "records": {
        "utils/utils_loss.py": "class CORR_loss_RECORDS: ...",
        "utils_solar/data.py": "load_cifar100_imbalance = lambda: None\n"
        "def load_cifar10_imbalance(partial_rate, batch_size, hierarchical=False, imb_type='exp',"
        f" imb_factor=0.01, con=True, test=False, shuffle=False):{SINKHORN_LOADER}",
        "main.py": "import pandas\nfrom utils_solar.data import *\n"
        f"train, sets, _, estimation, _, _ = load_cifar10_imbalance(0.5, 8){SINKHORN_TRAINING}",
    },
    "papi": {
        "utils/model.py": "class PaPi: ...",
        "utils/cifar10.py": """
def load_cifar10(args):
    images, sets, labels = toy.examples()
    dataset = NS(ori_images=images, given_partial_label_matrix=sets.clone(), true_labels=labels)
    return NS(dataset=dataset), sets, None, None
""",
        "main.py": """
import tensorboard_logger
from utils.cifar10 import load_cifar10
open('result/log', 'w').close()
loader, sets, _, _ = load_cifar10(NS(dataset='cifar10', exp_type='rand', hierarchical=False))
toy.train(sets.cuda(), loader.dataset.given_partial_label_matrix)
""",
    },
    "alim": {
        "pll_model.py": "class PiCO: ...",
        "datasets/cifar10.py": """
def load_cifar10(args):
    images, sets, labels = toy.examples()
    dataset = NS(images=images, plabels=sets.double().numpy(), dlabels=labels.double().numpy())
    return NS(dataset=dataset), sets.double().numpy(), None
""",
        "main.py": "from datasets.cifar10 import load_cifar10\n"
        "loader, sets, _ = load_cifar10(NS(dataset='cifar10'))\n"
        "toy.train(torch.FloatTensor(sets).cuda(), loader.dataset.plabels)",
    },
    "crosel": {
        "dataset/cifar_PLL.py": """
load_cifar100 = lambda: None
def load_cifar10(partial_rate, root='./data'):
    images, sets, labels = toy.examples(partial_rate)
    both = {'given_label_matrix': sets, 'given_label_matrix_index': sets}
    return NS(images=images, true_labels=labels.float(), **both), None
""",
        "main.py": "import copy\nfrom dataset.cifar_PLL import load_cifar10\n"
        "dataset = copy.deepcopy(load_cifar10(np.float(0.5))[0])\n"
        "toy.train(dataset.given_label_matrix_index, dataset.given_label_matrix)",
    },
    "pals": {
        "data/dataset.py": """
class CIFAR10Partial:
    args = NS(dataset='CIFAR-10')
    def partial_noise(self, partial_rate, noisy_rate):
        self.data, sets, self.clean_labels = toy.examples(partial_rate)
        self.soft_labels = sets.numpy()
CIFAR100Partial = CUB200Partial = type('Other', (), {'partial_noise': lambda: None})
""",
        "main.py": """
import argparse, wandb
from IPython import embed
from data.dataset import CIFAR10Partial
wandb.init(mode='disabled').log({'loss': 1})
dataset = CIFAR10Partial()
dataset.partial_noise(0.5, 0)
toy.train(dataset.soft_labels, logs=argparse.Namespace().wandb_log)
""",
    },
    "partialclip": {
        "trainer.py": "from torch.utils.tensorboard import SummaryWriter  # self.partialY",
        "datasets/cifar10.py": """
load_cifar10_id = lambda: None
def load_cifar10_lt(cfg, transform_train, transform_test, transform_plain):
    images, sets, labels = toy.examples(cfg.partial_rate)
    dataset = NS(data=images, given_label_matrix=sets.clone(), true_labels=labels.float())
    return NS(dataset=dataset), None, sets, None, 120, 6, list('abcdef'), None
""",
        "main.py": "import trainer\nfrom datasets.cifar10 import load_cifar10_lt\n"
        "loader, _, sets, *_ = load_cifar10_lt(NS(dataset='CIFAR10', partial_rate=0.5), 0, 0, 0)\n"
        "toy.train(sets.cuda(), loader.dataset.given_label_matrix)",
    },
    "plench": {
        "plench/__init__.py": "",
        "plench/lib/misc.py": """
def split_dataset(dataset, n, seed=0):
    return [
        NS(underlying_dataset=dataset, keys=keys.tolist(), data=dataset.data[keys],
           partial_targets=dataset.partial_targets[keys])
        for keys in np.split(np.random.RandomState(seed).permutation(len(dataset.data)), [n])
    ]
""",
        "plench/train.py": """
import sys
from .lib import misc
sys.stderr = NS(write=sys.stderr.write, flush=sys.stderr.flush)
images, sets, labels = toy.examples()
whole = NS(data=torch.tensor(images).flatten(1).float(), partial_targets=sets.double().numpy(),
           ord_labels=labels.numpy())
before = whole.partial_targets.copy()
validation, train = misc.split_dataset(whole, 12)
assert (whole.partial_targets == before)[validation.keys].all()
assert (validation.partial_targets == before[validation.keys]).all()
assert train.partial_targets.dtype == np.float64
toy.train(train.partial_targets, whole.partial_targets[train.keys])
""",
    },
}

COMMANDS = {"pico": ["train.py"], "plench": ["-m", "plench.train"]}


def build(adapter, folder):
    """Write the host, and return its training command."""
    if adapter in FILES:
        write(folder, {name: IMPORTS + text for name, text in FILES[adapter].items()})
    else:
        shutil.copytree(HOSTS / adapter, folder)
    if adapter == "idgp":
        import torch

        (folder / "partial_weights").mkdir()
        torch.save(torch.tensor(0.5), folder / "partial_weights/rate.pt")
    return COMMANDS.get(adapter, ["main.py"])
