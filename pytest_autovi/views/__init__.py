"""The x axes that residuals are plotted against, and the statistics of their bins."""
