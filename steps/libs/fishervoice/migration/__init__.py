"""Conversion of the models and work directories of earlier formats. No other package knows those formats."""
