"""Users' tables, in any of their formats and as people save them."""
