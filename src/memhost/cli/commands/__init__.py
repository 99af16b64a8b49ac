"""The commands, in one module for each group.

`memhost --help` and every hook load all of these modules, and `options` and `output`. So they
import the rest of memhost, and any library but click, inside the functions that use it.
"""
