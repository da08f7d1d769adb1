"""Frame-level features as Kaldi computes them, their transforms, and augmentation."""
