"""Races Wootz against its peers. Run it as `python -m bench`."""
