import toy
from torch.utils.data import DataLoader


class CIFAR10_Augmentention:
    def __init__(self, images, given_label_matrix, true_labels):
        self.images = images
        self.given_label_matrix = given_label_matrix
        self.true_labels = true_labels


def load_cifar10(partial_rate, batch_size):
    images, matrix, labels = toy.examples(partial_rate)
    # A copy, where the real repo shares one tensor: both must end up pruned.
    dataset = CIFAR10_Augmentention(images, matrix.clone(), labels.float())
    return DataLoader(dataset, batch_size), matrix, None, None
