import os

import torch

if not torch.cuda.is_available():  # Triton reads this as PyG imports it.
    os.environ.setdefault("TRITON_INTERPRET", "1")
