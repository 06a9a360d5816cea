"""`explain`: what a call does, as text and as a drawing."""

from lanewise.report.report import Report

__all__ = ["Report"]
