"""What exists only so that models stored by earlier releases still load and give their results.

New models use nothing in this folder.
"""
