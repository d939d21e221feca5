import torch
import toy


class mnist(torch.utils.data.Dataset):
    def __init__(
        self,
        root,
        train_or_not=True,
        download=False,
        transform=None,
        target_transform=None,
        partial_type="binomial",
        partial_rate=0.5,
        random_state=0,
    ):
        self.train = train_or_not
        images, sets, self.train_labels = toy.examples(partial_rate)
        self.train_data = torch.from_numpy(images)
        self.train_final_labels = sets / sets.sum(dim=1, keepdim=True)

    def __len__(self):
        return len(self.train_data)

    def __getitem__(self, row):
        return self.train_final_labels[row]
