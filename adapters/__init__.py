"""One adapter per official repo. Installed as `clsp_adapters`."""
