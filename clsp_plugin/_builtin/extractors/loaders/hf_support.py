"""Whether the installed transformers can use the installed torch, for `hf:` and `clsp doctor`."""


def obstacle_to_transformers() -> str | None:
    import torch

    # The newest release that has been seen to run, and to leave torchvision working.
    fix = f'pip install "transformers=={"4.57" if torch.__version__ >= "2.2" else "4.46"}.*"'
    try:
        import transformers

        if transformers.is_torch_available() and transformers.PreTrainedModel:
            return None
        problem = f"transformers {transformers.__version__} does not support"
    except Exception as error:  # a release that is too new fails in many ways
        problem = f"transformers does not import ({type(error).__name__}) beside"
    return f"{problem} torch {torch.__version__}. This installs a release that does: {fix}"
