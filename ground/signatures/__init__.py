"""Model-free views of a signal: where its energy lies, and how that changes."""

from ground.signatures.clusters import SignatureClusters
from ground.signatures.energy import band_energies, scalogram
from ground.signatures.pseudo import pseudo_power_signature

__all__ = ["SignatureClusters", "band_energies", "pseudo_power_signature", "scalogram"]
