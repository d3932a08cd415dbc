"""The Semantic Graph (Veyseh, Thai, Nguyen and Dou, ASONAM 2019).

`detector`, `settings` and `served` can be imported without torch. The other modules are for training.
"""
