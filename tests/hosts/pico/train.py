"""A host with PiCO's traps: mp.spawn, CUDA everywhere, a star import and a replaced print."""

import argparse
import builtins
import random
from pathlib import Path

import numpy as np
import tensorboard_logger
import torch
import toy
from model import PiCO
from utils.cifar10 import *  # noqa: F403


def worker(rank, world, options):
    if options.seed is not None:
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(options.seed)
    if rank:
        builtins.print = lambda *words: None
    meeting = f"file://{Path('meeting').absolute()}"
    backend = "nccl" if world == 1 else "gloo"
    torch.distributed.init_process_group(backend, meeting, world_size=world, rank=rank)
    torch.cuda.set_device(0)
    torch.nn.parallel.DistributedDataParallel(PiCO(2, 2).cuda(0), device_ids=[0])
    loader, matrix, _, _ = load_cifar10(partial_rate=0.5, batch_size=8)  # noqa: F405
    confidence = (matrix / matrix.sum(dim=1, keepdim=True)).cuda().to(torch.device("cuda"))
    if rank == 0:
        losses = toy.train(confidence.cpu(), loader.dataset.given_label_matrix)
        tensorboard_logger.Logger(logdir="logs", flush_secs=2).log_value("loss", losses[-1], 0)
    torch.distributed.barrier()
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seed", type=int)
    parser.add_argument("--ranks", type=int, default=min(torch.cuda.device_count(), 1))
    options = parser.parse_args()
    Path("meeting").unlink(missing_ok=True)
    torch.multiprocessing.spawn(worker, (options.ranks, options), nprocs=options.ranks)
