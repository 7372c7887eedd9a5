"""Enrolment lists, trial lists and keys, and the checks of their labels."""
