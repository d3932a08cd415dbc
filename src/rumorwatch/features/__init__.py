"""Cascade trees and their incremental Weisfeiler-Lehman counts. No I/O and no clock."""
