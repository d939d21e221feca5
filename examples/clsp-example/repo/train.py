import argparse

import torch
from digits import TRAINING_ROWS, load_all, load_partial

parser = argparse.ArgumentParser()
parser.add_argument("--rate", type=float, default=0.5)
parser.add_argument("--epochs", type=int, default=30)
options = parser.parse_args()

images, candidates, _ = load_partial(options.rate)
test_images, test_labels = (part[TRAINING_ROWS:] for part in load_all())
targets = candidates / candidates.sum(dim=1, keepdim=True)
model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, 10))
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
for epoch in range(options.epochs):
    loss = torch.nn.functional.cross_entropy(model(images), targets)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    accuracy = (model(test_images).argmax(dim=1) == test_labels).float().mean()
    print(f"epoch {epoch}: loss {loss:.4f}, accuracy {100 * accuracy:.2f}%")
