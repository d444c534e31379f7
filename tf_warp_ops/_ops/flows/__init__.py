"""Composing, integrating and checking flows. These are made of the other families and stock ops."""
