import toy


def partial_loss(targets, **facts):
    return toy.train(targets, **facts)
