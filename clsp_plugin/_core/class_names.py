"""The classes of the data sets that adapters know, in the order of their files."""

_FASHION = "T-shirt/top trouser pullover dress coat sandal shirt sneaker bag ankle_boot"
_NAMES = {
    "cifar10": "airplane automobile bird cat deer dog frog horse ship truck",
    "cifar100": (
        "apple aquarium_fish baby bear beaver bed bee beetle bicycle bottle bowl boy bridge bus "
        "butterfly camel can castle caterpillar cattle chair chimpanzee clock cloud cockroach "
        "couch crab crocodile cup dinosaur dolphin elephant flatfish forest fox girl hamster "
        "house kangaroo keyboard lamp lawn_mower leopard lion lizard lobster man maple_tree "
        "motorcycle mountain mouse mushroom oak_tree orange orchid otter palm_tree pear "
        "pickup_truck pine_tree plain plate poppy porcupine possum rabbit raccoon ray road rocket "
        "rose sea seal shark shrew skunk skyscraper snail snake spider squirrel streetcar "
        "sunflower sweet_pepper table tank telephone television tiger tractor train trout tulip "
        "turtle wardrobe whale willow_tree wolf woman worm "
    ),
    **dict.fromkeys(("fashion", "fashion-mnist", "fmnist"), _FASHION),
}


def known_class_names(dataset: str | None, classes: int) -> list[str] | None:
    """None also for a script that has changed the number of classes."""
    names = _NAMES.get(dataset or "", "").split()
    return names if len(names) == classes else None
