import torch


class PiCO(torch.nn.Linear):
    pass
