"""Imported only by code that is being compiled, since it loads the compiler, which takes seconds."""

import torch

from ._on_torch import general_sample, general_topk

torch.compiler.allow_in_graph([general_topk, general_sample])  # type: ignore[no-untyped-call]
