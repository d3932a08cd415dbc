"""The Semantic Graph (Veyseh, Thai, Nguyen and Dou, ASONAM 2019). Only `settings` and `served` do without torch."""
