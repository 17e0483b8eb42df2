"""Load Keras models that were saved by another release, or say why that cannot be done faithfully."""

from .errors import CannotRepair
from .loading import Repair, load_model, repair
from .saving import save_repaired

__all__ = ["CannotRepair", "Repair", "load_model", "repair", "save_repaired"]
