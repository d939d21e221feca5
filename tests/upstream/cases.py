"""How to run each official repo small, and which structure its loss reads."""

from collections.abc import Callable
from dataclasses import dataclass

from . import data

CHECKOUTS = {
    "able": "ABLE",
    "alim": "ALIM",
    "cavl": "CAVL",
    "cc": "RCCC",
    "crdpll": "PLCR",
    "crosel": "CroSel",
    "idgp": "idgp",
    "lws": "LW-loss-for-partial-label",
    "pals": "PALS",
    "papi": "PaPi",
    "partialclip": "PartialCLIP",
    "pico": "PiCO",
    "plench": "PLENCH",
    "pop": "POP",
    "proden": "PRODEN",
    "records": "RECORDS-LTPLL",
    "solar": "SoLar",
}


@dataclass(frozen=True)
class Case:
    adapter: str
    name: str
    command: str
    prepare: Callable
    """Gets the checkout, which is also the run's home folder."""
    reads: str
    """Evaluated where the script calls backward(): the batch's rows, then what the loss read."""
    steps: int = 0
    """Where to stop a script that has no short schedule."""


def lay_out(dataset, root, cifar10_rows=60):
    """A data set where torchvision looks for it."""
    if folder := {"mnist": "MNIST", "kmnist": "KMNIST"}.get(dataset):
        data.idx_files(root / folder / "raw")
    elif dataset in ("fmnist", "fashion"):
        data.idx_files(root / "FashionMNIST/raw")
    elif dataset == "cifar10":
        data.cifar10(root, cifar10_rows)
    else:
        {"cifar100": data.cifar100, "svhn": data.svhn}[dataset](root)


def is_grey(dataset):
    return dataset in ("mnist", "kmnist", "fmnist", "fashion")


CLASSES = {"cifar10": 10, "cifar100": 100, "cub200": 200, "sun397": 397}
# With fewer rows, the bare flag finds no evidence and removes nothing.
ENOUGH_FOR_AUTO = 130
ENOUGH_IF_NOISY = 320
CONFIDENCE = "index, loss_fn.confidence[index], Y"


def pico(script, dataset):
    def prepare(repo):
        if dataset == "cub200":
            data.cub_pickles(repo / "data/cub200")
            data.untrained_imagenet_weights(repo)
        else:
            # PiCO+ takes the true label out of a fifth of its sets, which weakens the evidence.
            lay_out(
                dataset, repo / "data", ENOUGH_IF_NOISY if "plus" in script else ENOUGH_FOR_AUTO
            )

    command = (
        f"{script} --dataset {dataset} --num-class {CLASSES[dataset]} --seed 123 --cosine "
        "--multiprocessing-distributed --world-size 1 --rank 0 --dist-url file://{repo}/meeting "
        "--epochs 1 -b 16 --moco_queue 32 --prot_start 0 --partial_rate 0.3"
    )
    command += " --hierarchical" * (dataset == "cifar100")
    command += " --chosen_neighbors 4" * ("plus" in script)
    return Case("pico", f"{script}-{dataset}", command, prepare, CONFIDENCE)


def proden(dataset):
    def prepare(repo):
        if dataset == "cifar10":  # it insists on the full size
            data.cifar10(repo / dataset, 50000, 10000)
        else:
            data.processed_files(repo / dataset)
            data.processed_files(repo / "fashionmnist")

    model = "mlp" if is_grey(dataset) else "resnet"
    command = f"main.py -ds {dataset} -model {model} -ep 2 -bs 20 -partial_rate 0.5"
    return Case("proden", dataset, command, prepare, "indexes, labels")


def cc_family(adapter, script, dataset, options, reads):
    roots = {"mnist": "data/mnist", "kmnist": "data/KMNIST", "fashion": "data/FashionMnist"}
    root = roots.get(dataset, "data")
    if adapter == "lws":
        root = "datasets/" + dataset.replace("fashion", "fashion_mnist")
    command = f"{script} -ds {dataset} -mo {'mlp' if is_grey(dataset) else 'resnet'} -ep 2 -bs 20"
    return Case(
        adapter,
        f"{script}-{dataset}",
        f"{command} {options}",
        lambda repo: lay_out(dataset, repo / root),
        reads,
    )


def cc(dataset, loss="cc"):
    reads = "index, Y" if loss == "cc" else "index, confidence[index]"
    return cc_family("cc", "main.py", dataset, f"-lo {loss}", reads)


def lws(script, dataset):
    return cc_family("lws", script, dataset, "-pr 03 -lo lws -lw 1", "index, Y")


def cavl(dataset):
    return cc_family("cavl", "main.py", dataset, "", "index, confidence[index], Y")


def crdpll(dataset, rate=0.5):
    def prepare(repo):
        lay_out(dataset, repo / "data")
        if is_grey(dataset):
            data.processed_files(repo / "data", 2000 if rate == -1 else 128)
        if rate == -1:
            file = f"weights/{dataset}/400.pt"
            data.untrained_weights(repo, file, "partial_models.mlp", "mlp_phi(784, 10)")

    model = "lenet" if is_grey(dataset) else "widenet"
    command = f"main.py --dataset {dataset} --model {model} --epochs 2 --rate {rate} --lr 0.01"
    return Case("crdpll", f"{dataset}-{rate}", command, prepare, "index, confidence[index], part_y")


def able(dataset):
    def prepare(repo):
        if is_grey(dataset):
            folder = {"mnist": "MNIST", "kmnist": "KMNIST", "fmnist": "FashionMNIST"}[dataset]
            data.idx_files(repo / "data" / folder / "raw", ENOUGH_FOR_AUTO)
            network = "utils.utils_mlp", "mlp_partialize(784, 10)"
        else:
            lay_out(dataset, repo / "data")
            network = "utils.wide_resnet", "WideResNet(depth=28, num_classes=10, widen_factor=10)"
        data.untrained_weights(repo, f"pmodel/{dataset.replace('kmnist', 'fmnist')}.pt", *network)

    command = f"main.py --dataset {dataset} -b 16 --epochs 1 --cosine --seed 1"
    reads = "index, loss_cls.predicted_score[index], loss_con.predicted_score[index], Y"
    return Case("able", dataset, command, prepare, reads)


def generator_weights(repo, dataset, package, folder):
    """IDGP and POP share their candidate generators."""
    name = {"fmnist": "fashion"}.get(dataset, dataset)
    file, module, constructor = {
        "cifar10": ("checkpoint_c10_resnet", "resnet", "resnet(depth=32, num_classes=10)"),
        "cifar100": (
            "c100_resnext",
            "resnext",
            "resnext(cardinality=16, depth=29, num_classes=100)",
        ),
    }.get(dataset, (f"checkpoint_{name}_mlp", "linear_mlp_models", "mlp_model(784, 10)"))
    data.untrained_weights(repo, f"{folder}/{file}.pt", f"{package}.{module}", constructor)


def idgp(script, dataset):
    def prepare(repo):
        lay_out(dataset, repo / "data")
        generator_weights(repo, dataset, "partial_models_ins", "weights")

    model = "mlp" if is_grey(dataset) else "resnet"
    command = f"{script} --ds {dataset} --mo {model} --ep 2 --warm_up 1 --bs 16"
    command += " --clsp-weights weights"
    return Case(
        "idgp", f"{script}-{dataset}", command, prepare, "indexes, d_array[indexes], targets"
    )


def pop(dataset, generator="random"):
    def prepare(repo):
        root = repo / "data/benchmark"
        # Each of its splits must hold every class.
        if dataset == "cub200":
            data.cub_folder(repo / "datasets/benchmark/cub200")
        elif dataset == "cifar10":
            data.cifar10(root / "CIFAR10", 500)
        elif dataset == "cifar100":
            data.cifar100(root / "CIFAR100", 1000)
        else:
            folder = {"mnist": "MNIST", "kmnist": "KMNIST", "fmnist": "FashionMNIST"}[dataset]
            data.idx_files(root / folder / "raw", 500)
        if generator == "feature":
            generator_weights(repo, dataset, "partial_models", "partial_weights")

    batch = 4 if dataset == "cub200" else 30
    command = f"main.py -dt benchmark -ds {dataset} -partial_type {generator} -ep 1 -bs {batch}"
    return Case("pop", f"{dataset}-{generator}", command, prepare, "indexes, confidence[indexes]")


SINKHORN = "--imb_ratio 2 -b 16 --queue_length 2 --est_epochs 1 --epochs 1 --partial_rate 0.3"


def solar(script, dataset):
    def prepare(repo):
        if dataset == "cub200":
            data.cub_pickles(repo / "cub200")
        elif dataset == "sun397":
            data.sun397(repo / "sun397")
        else:
            return lay_out(dataset, repo / "data", ENOUGH_FOR_AUTO)
        return data.untrained_imagenet_weights(repo)

    command = f"{script} --dataset {dataset} --num-class {CLASSES[dataset]} --data-dir {dataset}"
    return Case("solar", f"{script}-{dataset}", f"{command} {SINKHORN}", prepare, CONFIDENCE)


def records(script, dataset):
    command = f"{script} --dataset {dataset}_im --num_class {CLASSES[dataset]} --seed 123 "
    if script == "train.py":
        command += (
            "--multiprocessing_distributed --world_size 1 --rank 0 --records --upd_start 1 -b 16 "
            "--dist_url file://{repo}/meeting --imb_factor 0.5 --epochs 1 --partial_rate 0.3"
        )
    else:
        command += SINKHORN
    name = f"{script}-{dataset}"
    return Case(
        "records",
        name,
        command,
        lambda repo: lay_out(dataset, repo / "data", ENOUGH_FOR_AUTO),
        CONFIDENCE,
    )


def plench(dataset):
    def prepare(repo):
        if dataset.startswith("PLCIFAR10"):
            data.plcifar10(repo / "data")
        else:
            data.real_mat(repo / "data", dataset)

    command = (
        f"-m plench.train --data_dir data --dataset {dataset} --algorithm PRODEN --steps 20 "
        "--checkpoint_freq 5 --skip_model_save --hparams '{{\"batch_size\": 64}}'"
    )
    return Case(
        "plench", dataset, command, prepare, "index, self.label_confidence[index], partial_y"
    )


def papi(dataset):
    command = (
        f"main.py --dataset {dataset} --num-class {100 if '100' in dataset else 10} --seed 123 "
        "--multiprocessing-distributed --world-size 1 --rank 0 --dist-url file://{repo}/meeting "
        "--epochs 1 -b 16 --cosine --partial_rate 0.3"
    )
    return Case(
        "papi",
        dataset,
        command,
        lambda repo: lay_out(dataset.lower(), repo / "data", ENOUGH_FOR_AUTO),
        "index, loss_PaPi_func.predicted_score_cls1[index], Y",
    )


def alim(dataset):
    def prepare(repo):
        if dataset == "cub200":
            data.cub_pickles(repo / "data")
            data.untrained_imagenet_weights(repo)
        else:
            lay_out(dataset.removesuffix("H"), repo / "data", ENOUGH_IF_NOISY)

    # From its first step on, it may move its confidences to labels outside the sets.
    command = (
        f"train_merge.py --dataset {dataset} --dataset_root data --partial_rate 0.3 "
        "--noise_rate 0.1 --epochs 1 --batch_size 16 --moco_queue 32 --proto_start 2"
    )
    return Case("alim", dataset, command, prepare, "index, loss_fn.confidence[index], plabels")


def crosel(dataset):
    def prepare(repo):
        folder = repo / ("data/svhn" if dataset == "SVHN" else "data")
        lay_out(dataset.lower(), folder, ENOUGH_FOR_AUTO)

    command = (
        f"mix_main.py --dataset {dataset} --data_path data/ --arch WRN-28-2 --batch-size 16 "
        "--partial_rate 0.3"
    )
    return Case("crosel", dataset, command, prepare, "index, label_matrix", steps=20)


def pals(dataset):
    def prepare(repo):
        lay_out(dataset.replace("CIFAR-", "cifar"), repo / "dataset", ENOUGH_IF_NOISY)

    command = (
        f"train.py --dataset {dataset} --num_classes {dataset.partition('-')[2]} --epoch 1 "
        "--batch_size 16 --k_val 5 --partial_ratio 0.3 --noise_ratio 0.1 --delta 1"
    )
    # Its loss reads one label per row, chosen from the set.
    reads = "index, train_loader.dataset.soft_labels[index]"
    return Case("pals", dataset, command, prepare, reads)


def partialclip(dataset, loss="PRODEN"):
    def prepare(repo):
        lay_out("cifar10", repo / "data", ENOUGH_FOR_AUTO)
        data.cifar100(repo / "data")
        data.untrained_clip(repo)

    command = f"main.py -d {dataset} -m clip_vit_b32 -p 0.3 -l {loss} -e 1 adaptformer True"
    reads = "index, partial_y" + ", self.label_confidence[index]" * (loss == "PRODEN")
    return Case("partialclip", f"{dataset}-{loss}", command, prepare, reads)


PICO = ("train.py", "train_pico_plus.py")
LWS = ("main-cv_sgd_best.py", "main-cv_adam_best.py")
IDGP = ("main_idgp_benchmark.py", "main_idgp_benchmark_cifar100.py")
RECORDS = ("train.py", "train_solar.py")
OTHERS = ("mnist", "kmnist", "cifar10")

# Every training script, run to its end.
SCRIPTS = [
    able("fmnist"),
    alim("cifar10"),
    cavl("fashion"),
    cc("fashion"),
    crdpll("fmnist"),
    crosel("cifar10"),
    *(idgp(script, "fmnist") for script in IDGP),
    *(lws(script, "fashion") for script in LWS),
    pals("CIFAR-10"),
    papi("cifar10"),
    partialclip("cifar10"),
    *(pico(script, "cifar10") for script in PICO),
    plench("Lost"),
    pop("fmnist"),
    proden("fashion"),
    *(records(script, "cifar10") for script in RECORDS),
    solar("train.py", "cifar10"),
]

# Every other data set, run to its first step.
DATASETS = [
    *map(able, OTHERS),
    *map(alim, ("cifar100", "cifar100H", "cub200")),
    *map(cavl, OTHERS),
    *(cc(dataset, "rc") for dataset in OTHERS),
    *map(crdpll, ("kmnist", "cifar10", "cifar100", "svhn")),
    crdpll("fmnist", rate=-1),
    *map(crosel, ("cifar100", "SVHN")),
    *(idgp(IDGP[0], dataset) for dataset in (*OTHERS, "cifar100")),
    *(lws(LWS[0], dataset) for dataset in OTHERS),
    pals("CIFAR-100"),
    *map(papi, ("fmnist", "SVHN", "cifar100")),
    *(partialclip(name, "CC") for name in ("cifar10_id", "cifar100", "cifar100_id")),
    *(pico(script, dataset) for script in PICO for dataset in ("cifar100", "cub200")),
    *map(plench, ("MSRCv2", "PLCIFAR10_Aggregate", "PLCIFAR10_Vaguest")),
    *map(pop, (*OTHERS, "cifar100", "cub200")),
    pop("fmnist", "feature"),
    *map(proden, OTHERS),
    *(records(script, "cifar100") for script in RECORDS),
    *(solar("train.py", dataset) for dataset in ("cifar100", "cub200")),
    solar("train_online.py", "sun397"),
]
