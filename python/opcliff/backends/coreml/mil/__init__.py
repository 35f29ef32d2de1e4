"""An interpreter for MIL, the form that coremltools converts to, for hosts without Core ML.

Repro scripts hold the text of these modules, so they import nothing of opcliff but each other.
"""
