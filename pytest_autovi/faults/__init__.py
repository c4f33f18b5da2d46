"""One module for each fault: its statistics, size, sentence, panel and remedy.

`fault.py` says what such a module gives, and `search.py` lists them.
"""
