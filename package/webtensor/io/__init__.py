"""Saving and loading arrays: safetensors, npy and npz."""

from webtensor.io.loading import load
from webtensor.io.saving import save, savez, savez_compressed

__all__ = ["load", "save", "savez", "savez_compressed"]
