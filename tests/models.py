"""Small untrained models to make checkpoints of, and their features."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from clsp_plugin import extract_features
from clsp_plugin._builtin.extractors.loaders.hf_support import obstacle_to_transformers
from clsp_plugin._util.device import Device

# Comparisons with a model's own forward pass are too tight for half precision.
CPU = Device("cpu")
needs_transformers = pytest.mark.usefixtures("usable_transformers")


def photos(width=32, height=32):
    seeds = np.random.default_rng(0).integers(30, 226, (2, 6, 6, 3), dtype=np.uint8)
    return [Image.fromarray(x).resize((width, height), Image.Resampling.BICUBIC) for x in seeds]


def features(name, images=None):
    return extract_features(images or photos(), extractor=name, device="cpu")


def saved(value, file):
    torch.save(value, file)
    return file


def prefixed(prefix, weights):
    return {prefix + key: value for key, value in weights.items()}


def trained(model):
    """Move every vector off its initial zeros or ones, as training would."""
    for value in model.state_dict().values():
        if value.ndim == 1 and value.is_floating_point():
            value.add_(torch.rand_like(value) * 0.2 - 0.1)
    return model.eval()


class Block(nn.Module):
    def __init__(self, before, after, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(after), nn.BatchNorm2d(after)
        bridge = [nn.Conv2d(before, after, 1, stride, bias=False), nn.BatchNorm2d(after)]
        self.shortcut = nn.Sequential(*(bridge if stride > 1 else []))

    def forward(self, x):
        return (self.shortcut(x) + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()


class SmallImageResNet18(nn.Module):
    """With the parameter names of the paper's supervised checkpoints."""

    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.BatchNorm2d(64)
        for stage, width in enumerate([64, 128, 256, 512], 1):
            first = Block(max(64, width // 2), width, min(stage, 2))
            self.add_module(f"layer{stage}", nn.Sequential(first, Block(width, width, 1)))
        self.linear = nn.Linear(512, 10)
        for conv in (module for module in self.modules() if isinstance(module, nn.Conv2d)):
            nn.init.kaiming_normal_(conv.weight)

    def forward(self, x):
        x = self.bn1(self.conv1(x)).relu()
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean((2, 3))


def require_transformers():
    if obstacle := obstacle_to_transformers():
        pytest.skip(obstacle)


def small_vit(folder):
    require_transformers()
    import transformers

    config = transformers.ViTConfig(
        hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    config.initializer_range = 0.2
    model = trained(transformers.ViTForImageClassification(config))
    model.save_pretrained(folder, safe_serialization=True)
    transformers.ViTImageProcessor().save_pretrained(folder)
    return model


def small_bert(folder):
    """It knows the words a, b and c."""
    require_transformers()
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "b", "c"]
    config = transformers.BertConfig(
        vocab_size=len(words), hidden_size=16, num_hidden_layers=1, num_attention_heads=2
    )
    trained(transformers.BertModel(config)).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(words))


def albef_tower(width=128, depth=2):
    shapes = {"cls_token": (1, 1, width), "pos_embed": (1, 257, width)}
    layers = {"patch_embed.proj": (width, 3, 16, 16), "norm": (width,)}
    for i in range(depth):
        layers |= {
            f"blocks.{i}.norm1": (width,),
            f"blocks.{i}.attn.qkv": (3 * width, width),
            f"blocks.{i}.attn.proj": (width, width),
            f"blocks.{i}.norm2": (width,),
            f"blocks.{i}.mlp.fc1": (4 * width, width),
            f"blocks.{i}.mlp.fc2": (width, 4 * width),
        }
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return {
        key: torch.randn(shape) * (1 if key == "pos_embed" else 0.1 if len(shape) < 4 else 0.02)
        + ("norm" in key and "weight" in key)
        for key, shape in shapes.items()
    }


def albef_checkpoint(tower, file):
    model = prefixed("visual_encoder.", tower) | prefixed("visual_encoder_m.", albef_tower())
    model |= {"vision_proj.weight": torch.ones(4, 128), "temp": torch.tensor(0.07)}
    rest = {"optimizer": {}, "lr_scheduler": {}, "config": {"image_res": 256}, "epoch": 29}
    return saved({"model": model, **rest}, file)


def small_blip2(folder):
    """Of the class that Salesforce/blip2-itm-vit-g was saved from."""
    require_transformers()
    transformers = pytest.importorskip("transformers", minversion="4.45")
    layers = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
    layers["initializer_range"] = 0.2
    config = transformers.Blip2Config(
        vision_config={"hidden_size": 24, **layers},
        qformer_config={
            "hidden_size": 16,
            "vocab_size": 8,
            "use_qformer_text_input": True,
            **layers,
        },
        image_text_hidden_size=8,
    )
    model = trained(transformers.Blip2ForImageTextRetrieval(config))
    model.query_tokens.data.normal_()
    model.save_pretrained(folder)
    return model
