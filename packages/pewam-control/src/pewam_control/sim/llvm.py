"""Lets torch load after drawing, which otherwise ends in a segmentation fault on Linux.

Mesa makes its LLVM's symbols global. triton, which torch imports to train or export, holds another
LLVM, and would start that one up on Mesa's data.
"""

import ctypes
import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder

__all__ = ["keep_llvms_apart"]


class _BindTritonToItself:
    """Finds nothing. It loads the library just before Python would, with its own symbols first."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        if name == "triton._C.libtriton" and hasattr(ctypes.CDLL(None), "LLVMContextCreate"):
            spec = PathFinder.find_spec(name, path)
            ctypes.CDLL(spec.origin if spec else None, os.RTLD_DEEPBIND)


def keep_llvms_apart() -> None:
    if hasattr(os, "RTLD_DEEPBIND"):
        sys.meta_path.insert(0, _BindTritonToItself())
