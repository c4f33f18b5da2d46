"""The test itself, over all views and detectors. It knows no model and no English."""
