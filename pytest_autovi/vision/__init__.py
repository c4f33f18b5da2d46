"""Plot -> raster -> score. The only code that knows TFLite."""
