from pyg_metapath.cli.arguments import main

__all__ = ["main"]
